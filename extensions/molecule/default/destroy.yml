---
- name: Stop the simulator
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End its process
      ansible.builtin.shell:
        cmd: kill "$(cat pid)" || true
        chdir: "{{ simulator_dir }}"
      when: (simulator_dir ~ '/pid') is file
      changed_when: true

    - name: Remove what it and the fake zfs wrote
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop:
        - "{{ simulator_dir }}"
        - "{{ lookup('env', 'FAKE_ZFS_STATE') }}"
