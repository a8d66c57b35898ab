---
- name: Uninstall once for the whole cluster
  run_once: true
  block:
    - name: Remove what is in Proxmox's configuration
      ansible.builtin.import_tasks: cluster.yml

    - name: Remove the datasets of storages that have gone
      ansible.builtin.import_role:
        name: userquota.core.pve_quotas
        tasks_from: free_datasets
      vars:
        __pve_quotas_result: "{{ __pve_uninstall }}"

    - name: Take the mark off the datasets that stay
      ansible.builtin.command:
        argv: "{{ ['zfs', 'inherit', 'userquota.core:owner'] + item.names.values() | map('regex_replace', '^', item.parent ~ '/') | list }}"
      delegate_to: "{{ pve_quotas_nodes[item.node] }}"
      loop: "{{ __pve_uninstall.kept.datasets | selectattr('node', 'in', pve_quotas_nodes) | list }}"
      loop_control:
        label: "{{ item.node }}"
      changed_when: true

    - name: Take the marks off the Ceph pools that stay
      ansible.builtin.command:
        argv: [ceph, osd, pool, application, rm, "{{ item.0 }}", rbd, "{{ item.1 }}"]
      delegate_to: "{{ pve_quotas_nodes.values() | first | default('localhost') }}"
      loop: "{{ __pve_uninstall.kept.ceph_pools.values() | product(['userquota.core.quota', 'userquota.core.owner']) | list }}"
      when: pve_quotas_nodes is truthy
      changed_when: true

    - name: Say what an inventory would have reached
      ansible.builtin.debug:
        msg: >-
          The inventory has no group pve_gateways. If a gateway is installed, it has lost its account, and port 8006 may still
          be closed. Then run the playbook again with the inventory that installed it.
      when: __pve_uninstall is changed and groups['pve_gateways'] | default([]) is falsy
