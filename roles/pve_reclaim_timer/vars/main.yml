---
__pve_reclaim_timer_var_names: "{{ query('varnames', '^pve_reclaim_(?!timer_)', '^pve_purge_(policies|after_days)$') }}"
