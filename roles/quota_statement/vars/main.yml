---
# YAML output folds the items of a list, and JSON output puts a whole string on one line.
__quota_statement_yaml: "{{ lookup('config', 'result_format', plugin_type='callback', plugin_name='default') == 'yaml' }}"
