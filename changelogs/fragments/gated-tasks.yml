---
minor_changes:
  - quota_admit - ``tasks`` runs a list of gated tasks under one hold, and returns ``results``. The list fits whole or
    nothing runs.
  - quota_admit - a gated module can be named in any way that Ansible resolves, such as ``proxmox_kvm`` or
    ``community.general.proxmox_kvm``, and can have ``name`` and ``args`` beside it.
  - quota_admit - a gated task can be ``async``, and releases its hold even with ``poll=0``.
  - quota_admit - any key of a gated module's dictionaries is priced as Proxmox will get it, such as ``scsi0`` under
    ``virtio``. ``state=hibernated`` is priced, and ``args`` that cannot change a VM's size are accepted.
  - quota_admit - a gated clone with no ``newid`` warns when the pool has a guest of that name.
  - quota_admit - the guests of an offboarded user can be stopped and deleted through the gate.
bugfixes:
  - quota_admit - ``module_defaults`` for a gated module, or for ``group/community.proxmox.proxmox``, apply and are priced.
    They were ignored.
  - quota_admit - a gated task's ``key=value`` arguments are split before they are templated, so a variable can hold
    spaces, a dictionary or ``omit``.
  - quota_admit - a gated backup can use ``fleecing``, and an empty ``clone`` or ``archive`` means none.
  - quota_admit - a guest's name in a gated task means the guest in the user's own pool. Another user's guest of that
    name no longer causes a refusal, and a re-run finds a guest whose name Proxmox does not list yet.
  - quota_admit - a gated clone whose ``newid`` exists returns that VMID, not the template's.
  - quota_admit - the admission and the gated module use the same credential when both a password and a token are set.
  - quota_admit - a gated module's failure no longer keeps the hold merely because its text has the word ``timeout``.
  - quota_admit - clearer messages for a missing VMID, a device that is granted on another node, a linked clone, a group
    budget that cannot be read, and a new disk's size with a unit.
