---
- name: Delete the guests of the course
  hosts: pve_nodes[0]
  gather_facts: false
  connection: local
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    pooled: "{{ cluster.proxmox_vms | selectattr('pool', 'defined') | rejectattr('template') | list }}"
    accounts: "{{ (quotas.users.values() | list) + (quotas.projects.values() | list) }}"
    course: "{{ accounts | selectattr('policy', 'eq', pve_quotas_name) | selectattr('expires') | list }}"
    # An extension is a later `expires` than the course's. It lasts until the playbook `expire` has locked the account.
    ended: >-
      {{ (course | selectattr('expires', 'le', pve_quotas_defaults.expires | string) | list
      + course | selectattr('locked') | list) | map(attribute='pool') | unique | list }}
    # A dropout has no record any more. Their VM is known by its name.
    left_behind: >-
      {{ pooled | selectattr('name', 'defined') | selectattr('name', 'match', pve_quotas_name ~ '-uq-')
      | selectattr('pool', 'match', 'uq-') | rejectattr('pool', 'in', accounts | map(attribute='pool') | list) | list }}
  tasks:
    - name: Read the accounts
      userquota.core.quota_info:
      register: quotas

    - name: Read the guests
      community.proxmox.proxmox_vm_info:
      register: cluster

    - name: Choose the guests
      ansible.builtin.set_fact:
        doomed: "{{ (pooled | selectattr('pool', 'in', ended) | list) + left_behind }}"
        ended_users: >-
          {{ quotas.users | dict2items | selectattr('value.pool', 'in', ended) | map(attribute='key') | list }}
        ended_projects: >-
          {{ quotas.projects | dict2items | selectattr('value.pool', 'in', ended) | map(attribute='key') | list }}
        extended: >-
          {{ accounts | selectattr('policy', 'eq', pve_quotas_name) | map(attribute='pool') | difference(ended) }}

    - name: List the accounts that stay
      ansible.builtin.debug:
        msg: "{{ item }} has an extension, and is left alone"
      loop: "{{ extended }}"

    - name: List what will be deleted, disks and all
      ansible.builtin.debug:
        msg: "{{ item.vmid }} {{ item.name | default('') }} in pool {{ item.pool }}"
      loop: "{{ doomed }}"
      loop_control:
        label: "{{ item.vmid }}"

    - name: Ask
      ansible.builtin.pause:
        prompt: Type {{ pve_quotas_name }} to delete these {{ doomed | length }} guests for good, and offboard their owners
      register: answer
      when: lab_confirm is undefined

    - name: Stop unless the answer is the name of the course
      ansible.builtin.assert:
        that: lab_confirm | default(answer.user_input) == pve_quotas_name
        fail_msg: Nothing was deleted.
        quiet: true

    - name: Delete the VMs
      community.proxmox.proxmox_kvm:
        vmid: "{{ item.vmid }}"
        node: "{{ item.node }}"
        state: absent
        force: true
        timeout: 300
      loop: "{{ doomed | selectattr('type', 'eq', 'qemu') | list }}"
      loop_control:
        label: "{{ item.vmid }}"

    - name: Stop and delete the containers
      community.proxmox.proxmox:
        vmid: "{{ item.0.vmid }}"
        state: "{{ item.1 }}"
        force: true
      loop: "{{ doomed | selectattr('type', 'eq', 'lxc') | product(['stopped', 'absent']) | list }}"
      loop_control:
        label: "{{ item.0.vmid }}"

- name: Remove the quotas, and the pools and datasets that are now empty
  hosts: pve_nodes[0]
  gather_facts: false
  tasks:
    - name: Offboard the course, with its dropouts, or only those without an extension
      ansible.builtin.import_role:
        name: userquota.core.pve_quotas
        tasks_from: offboard
      vars:
        pve_quotas_absent_policies: "{{ [] if extended else [pve_quotas_name] }}"
        pve_quotas_absent: "{{ ended_users }}"
        pve_quotas_absent_projects: "{{ ended_projects }}"
        pve_quotas_max_removals: 5000
      when: (ended_users + ended_projects) | length > 0 or extended | length == 0
