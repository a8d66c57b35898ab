---
# So that a mistake in one user's record leaves the host's settings as they are too.
- name: Check the users' quotas
  userquota.core.cows_user_quota: &quotas
    users: "{{ dict(cows_quotas_users.items() | rejectattr(0, 'in', cows_quotas_absent)) }}"
    state_path: "{{ cows_quotas_state_path | default(omit, true) }}"
  check_mode: true
  diff: false
  changed_when: false

- name: Check the users who have left
  userquota.core.cows_user_quota: &removal
    users: "{{ cows_quotas_absent }}"
    state: absent
    state_path: "{{ cows_quotas_state_path | default(omit, true) }}"
  when: cows_quotas_absent | length > 0
  check_mode: true
  diff: false
  changed_when: false

- name: Set the host's settings
  userquota.core.cows_host_settings:
    cpu_overbooking_factor: "{{ cows_quotas_host_settings.cpu_overbooking_factor | default(omit) }}"
    memory_overbooking_factor: "{{ cows_quotas_host_settings.memory_overbooking_factor | default(omit) }}"
    storage_bytes: "{{ cows_quotas_host_settings.storage_bytes | default(omit) }}"
    reserved_storage_bytes: "{{ cows_quotas_host_settings.reserved_storage_bytes | default(omit) }}"
    allow_unenforced_limits: "{{ cows_quotas_host_settings.allow_unenforced_limits | default(omit) }}"
    mount_root: "{{ cows_quotas_host_settings.mount_root | default(omit) }}"
    state_path: "{{ cows_quotas_state_path | default(omit, true) }}"

- name: Set the users' quotas
  userquota.core.cows_user_quota: *quotas

- name: Remove the quotas of users who have left
  userquota.core.cows_user_quota: *removal
  when: cows_quotas_absent | length > 0
