---
- name: Check that a certificate comes with its key
  ansible.builtin.assert:
    that: (pve_gateway_cert == '') == (pve_gateway_key == '')
    fail_msg: Give pve_gateway_cert and pve_gateway_key together, or neither for the node's own certificate
    quiet: true

- name: Make the token
  ansible.builtin.import_tasks: token.yml

- name: Check that the token's secret is at hand
  ansible.builtin.assert:
    that: __pve_gateway_secret | length > 0 or ansible_check_mode
    fail_msg: >-
      The token {{ pve_gateway_user }}!{{ pve_gateway_token_name }} exists, but its secret is not in {{ __pve_gateway_secret_file }}.
      Copy that file from the controller that made it, or choose another pve_gateway_token_name
    quiet: true

- name: Pack the code  # noqa: run-once[task]
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", "{{ role_path }}/files/pack.py"]
  register: __pve_gateway_packed
  changed_when: false
  check_mode: false
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Install the packages
  ansible.builtin.import_tasks: packages.yml
  vars:
    __pve_gateway_wanted: "{{ __pve_gateway_packages }}"

- name: Copy the code
  ansible.builtin.copy:
    src: "{{ __pve_gateway_packed.stdout }}"
    dest: "{{ __pve_gateway_code }}/"
    mode: "0644"
    directory_mode: "0755"
  diff: false

- name: Make the folder for the settings
  ansible.builtin.file:
    path: "{{ __pve_gateway_settings }}"
    state: directory
    mode: "0700"

- name: Write the settings, which hold the token's secret
  ansible.builtin.template:
    src: settings.env.j2
    dest: "{{ __pve_gateway_settings }}/{{ __pve_gateway_instance }}.env"
    mode: "0600"
  diff: false

- name: Have the audit log rotated
  ansible.builtin.template:
    src: logrotate.j2
    dest: "{{ __pve_gateway_rotation }}"
    mode: "0644"

- name: Write the units
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: /etc/systemd/system/{{ item }}
    mode: "0644"
  loop: "{{ __pve_gateway_units }}"

- name: Start this instance, and once it can admit requests, let any other finish
  ansible.builtin.script:
    cmd: take-over.sh {{ __pve_gateway_instance }}
  register: __pve_gateway_take_over
  changed_when: "'changed' in __pve_gateway_take_over.stdout"
