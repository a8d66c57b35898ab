---
- name: Propose a policy for a cluster that is already in use
  hosts: localhost
  gather_facts: false
  vars:
    # A relative path would otherwise end up beside this playbook, inside the collection.
    __file: "{{ adopt_file | default('quotas.yaml') | expanduser | realpath }}"
  tasks:
    - name: Read the pools, ACLs and usage
      userquota.core.pve_policy_proposal_info:
        spare_percent: "{{ adopt_spare_percent | default(omit) }}"
      register: __proposal

    - name: Look for an earlier file
      ansible.builtin.stat:
        path: "{{ __file }}"
        follow: true
      register: __earlier

    - name: Keep an earlier file that differs
      ansible.builtin.fail:
        msg: >-
          {{ __file }} exists and differs from the proposal, so it is left as it is.
          Name another file with -e adopt_file=PATH, or replace it with -e adopt_overwrite=true.
      when:
        - __earlier.stat.exists
        - __earlier.stat.checksum | default('') != __proposal.content | hash('sha1')
        - not adopt_overwrite | default(false) | bool

    - name: Write the proposal
      ansible.builtin.copy:
        content: "{{ __proposal.content }}"
        dest: "{{ __file }}"
        mode: "0644"
        backup: true

    - name: Show what is left to decide
      ansible.builtin.debug:
        msg: "{{ ['The proposal is in ' ~ __file] + __proposal.notes }}"
