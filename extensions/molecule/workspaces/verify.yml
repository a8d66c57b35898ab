---
- name: Verify
  hosts: workspace_hosts
  gather_facts: false
  tasks:
    - name: Look at the state file
      ansible.builtin.stat:
        path: "{{ cows_quotas_state_path }}"
      register: state_file

    - name: Read the settings
      userquota.core.cows_host_settings:
        state_path: "{{ cows_quotas_state_path }}"
      register: host

    - name: Read the records, as what a removal would take away
      userquota.core.cows_user_quota:
        users: [alice, bob, carol, dave]
        state: absent
        state_path: "{{ cows_quotas_state_path }}"
      check_mode: true
      register: removal

    - name: Ask for a disabled user
      userquota.core.quota_admit:
        platform: podman
        user: bob
        resources: {cpus: 1, memory_mib: 64}
        fail_on_denial: false
        state_path: "{{ cows_quotas_state_path }}"
        podman_socket: "{{ cows_quotas_state_path }}.sock"
      register: verdict

    - name: Check them all
      ansible.builtin.assert:
        that:
          - state_file.stat.mode == '0600'
          - host.settings.cpu_overbooking_factor == 4
          - host.settings.mount_root == '/srv/workspaces'
          - removal.changed_users == ['alice', 'bob', 'carol']
          - removal.diff.before.alice.quota.storage_gib == 1.5
          - removal.diff.before.carol.admin
          - verdict.violations | map(attribute='dimension') == ['disabled']
