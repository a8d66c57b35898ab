---
bugfixes:
  - >-
    quota_admit - a gated task's ``onboot`` and ``vcpus``, and the ``tag`` and ``trunks`` of ``proxmox_nic``, are now
    judged. They were ignored, so a task could pass the ``running`` limits at boot, a node's capacity or a pin on VLANs,
    and a NIC on an allowed VLAN was denied as one without a tag.
  - >-
    A guest that Proxmox still lists on a node which has left the cluster no longer ends in a ``KeyError``. That stopped
    deletes of the account's other guests through the gateway, tasks that name a guest, restores, ``hand_out`` and the
    audit of that account.
