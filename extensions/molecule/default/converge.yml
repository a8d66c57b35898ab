---
- name: Converge
  ansible.builtin.import_playbook: userquota.core.provision
