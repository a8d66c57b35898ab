---
- name: Start the simulator
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Make its folder
      ansible.builtin.file:
        path: "{{ simulator_dir }}"
        state: directory
        mode: "0700"

    - name: Run it on a free port, for an hour at most
      ansible.builtin.shell:
        cmd: >-
          timeout 3600 {{ ansible_playbook_python | quote }} -m tests.pvesim --port 0 --ca-file "$DIR/ca.pem"
          </dev/null >"$DIR/url" 2>"$DIR/errors" & echo $! >"$DIR/pid"
        chdir: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      environment:
        DIR: "{{ simulator_dir }}"
      changed_when: true

    - name: Wait for its address
      ansible.builtin.wait_for:
        path: "{{ simulator_dir }}/url"
        search_regex: https://
        timeout: 120
