---
- name: Give each student a VM from the template
  hosts: pve_nodes[0]
  gather_facts: false
  connection: local
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Find the students and their guests
      userquota.core.quota_info:
        policies: ["{{ pve_quotas_name }}"]
        tiers: "{{ lab_tiers }}"
      register: course

    - name: Clone the template for those who have no VM of the course
      userquota.core.quota_admit:
        user: "{{ item.key }}"
        task:
          community.proxmox.proxmox_kvm:
            clone: template
            vmid: "{{ lab_template }}"
            node: "{{ lab_node }}"
            name: "{{ pve_quotas_name }}-{{ item.value.pool | regex_replace('[^A-Za-z0-9]+', '-') }}"
            storage: "{{ item.value.pool }}"
            timeout: 600
      loop: "{{ course.users | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      when:
        - not item.value.locked
        - item.value.guests | selectattr('name', 'match', pve_quotas_name ~ '-') | list is falsy
