---
- name: Uninstall once for the whole cluster
  run_once: true
  block:
    - name: Remove what is in Proxmox's configuration
      ansible.builtin.import_tasks: cluster.yml

    # No later run knows of these datasets, so a failure in one step does not leave out the other.
    # The role is included, since the vars of an import lose to what that role has registered earlier in the run.
    - name: Leave no dataset or Ceph pool with our mark
      block:
        - name: Remove the datasets of storages that have gone
          ansible.builtin.include_role:
            name: userquota.core.pve_quotas
            tasks_from: free_datasets
            apply:
              run_once: true
          vars:
            __pve_quotas_result: "{{ __pve_uninstall }}"
      always:
        - name: Take the mark off those that stay
          ansible.builtin.include_role:
            name: userquota.core.pve_quotas
            tasks_from: free_datasets
            apply:
              run_once: true
          vars:
            __pve_quotas_result: "{{ __pve_uninstall }}"
            __pve_quotas_state: unmarked

    - name: Say what an inventory would have reached
      ansible.builtin.debug:
        msg: >-
          The inventory has no group pve_gateways. If a gateway is installed, it has lost its account, and port 8006 may still
          be closed. Then run the playbook again with the inventory that installed it.
      when: __pve_uninstall is changed and groups['pve_gateways'] | default([]) is falsy
