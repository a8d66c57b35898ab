---
minor_changes:
  - Policy - ``snapshots`` limits the number of snapshots, in total and for one guest. Without it they are not limited.
  - Policy - ``running`` takes ``pci``, in records and in groups, so that a stopped VM need not use up a device.
  - >-
    Admission - a start whose PCI device another running VM has is denied with that reason. To see how many devices a
    mapping has, the role ``UQ-Admit`` gains ``Mapping.Audit``. Run the playbook ``pipeline_account`` and the role
    ``pve_gateway`` again. Until then such a start may be left to fail in Proxmox, as before.
  - Provisioning - ``--check`` names every account and group of the policy that is over quota, also if it does not change.
bugfixes:
  - >-
    Gateway - deleting a guest is refused while another of the account's guests uses one of its disks, or linked clones
    may. Proxmox only warns of a volume that it cannot free, which then counted for nobody.
  - Pricing - an update with ``smp`` that could fail midway costs ``smp`` times ``cores``, which would stay pending.
  - Pricing - a moved EFI disk or TPM state costs at least the size that Proxmox gives it.
breaking_changes:
  - >-
    Admission - the guests that start at boot must fit the limits under ``running``, or they would all run after a
    reboot. Usage has a new section ``onboot``. An account that has more keeps its guests and can start them, but cannot
    add to those that start at boot. Run ``provision`` with ``--check`` to see who that is.
  - >-
    Accounting - a snapshot's saved RAM counts as disk for as long as its volume exists. So does a snapshot on a storage
    with ``snapshot-as-volume-chain``, at the size of its disks. A gated ``proxmox_snap`` is priced accordingly. An account
    that this puts over quota keeps everything, and cannot grow on that storage. Run ``provision`` with ``--check`` to see
    who that is, then raise their ``disk-gib`` or have them delete snapshots.
