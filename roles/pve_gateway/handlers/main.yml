---
- name: Reload systemd for the gateway
  ansible.builtin.systemd_service:
    daemon_reload: true
