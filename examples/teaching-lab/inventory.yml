---
pve_nodes:
  hosts:
    node1:
