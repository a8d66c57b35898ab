---
workspace_hosts:
  hosts:
    workspace1:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars:
    cows_quotas_state_path: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/state.db"
    cows_quotas_host_settings:
      cpu_overbooking_factor: 4
      mount_root: /srv/workspaces
    cows_quotas_users:
      alice: {cpus: 4, memory_mib: 8192, storage_gib: 1.5}
      bob: {cpus: 1, disabled: true}
      carol: {admin: true}
      dave: {cpus: 1}
    cows_quotas_absent: [dave]
