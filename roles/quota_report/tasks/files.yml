---
# These tasks report no change, which would count against a host that was only read.
- name: Make the directories
  ansible.builtin.file:
    path: "{{ item.path | dirname }}"
    state: directory
    mode: u+rwx  # adds only, so a web root or node_exporter's directory keeps its mode
  loop:
    - path: "{{ __quota_report_stem }}"
      wanted: "{{ 'page' in quota_report_outputs or 'csv' in quota_report_outputs }}"
    - path: "{{ __quota_report_metrics }}"
      wanted: "{{ 'metrics' in quota_report_outputs }}"
  loop_control:
    label: "{{ item.path | dirname }}"
  when: item.wanted
  changed_when: false

- name: Write the page
  ansible.builtin.copy:
    content: "{{ quota_report_info | userquota.core.usage_page(source=quota_report_name) }}"
    dest: "{{ __quota_report_stem }}.html"
    mode: "{{ quota_report_mode }}"
  when: "'page' in quota_report_outputs"
  changed_when: false

- name: Write the CSV files
  ansible.builtin.copy:
    content: "{{ quota_report_info | userquota.core.usage_csv(rows=item) }}"
    dest: "{{ __quota_report_stem }}.{{ item }}.csv"
    mode: "{{ quota_report_mode }}"
  loop: [meters, guests]
  when: "'csv' in quota_report_outputs"
  changed_when: false

# Across file systems, copy stages its file under a name that also ends in .prom, and node_exporter would read it.
- name: Stage the metrics
  ansible.builtin.copy:
    content: "{{ quota_report_info | userquota.core.usage_metrics(source=quota_report_name) }}"
    dest: "{{ __quota_report_metrics }}.new"
    mode: "{{ quota_report_metrics_mode }}"
  when: "'metrics' in quota_report_outputs"
  changed_when: false

- name: Publish the metrics in one step
  ansible.builtin.command:
    argv: [mv, -f, "{{ __quota_report_metrics }}.new", "{{ __quota_report_metrics }}"]
  when: "'metrics' in quota_report_outputs"
  changed_when: false

- name: Show where the page is
  ansible.builtin.debug:
    msg: "{{ __quota_report_stem }}.html"
  when: "'page' in quota_report_outputs"
