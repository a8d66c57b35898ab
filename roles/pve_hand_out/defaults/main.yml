---
pve_hand_out_name: ""
pve_hand_out_nodes: []
pve_hand_out_full: false
pve_hand_out_parallel: 8
pve_hand_out_connection: {}
