---
minor_changes:
  - Policy - ``running`` takes ``pci``, in records and in groups, so that a stopped VM need not use up a device.
  - >-
    Admission - a start whose PCI device another running VM has is denied with that reason. To see how many devices a
    mapping has, the role ``UQ-Admit`` gains ``Mapping.Audit``. Run the playbook ``pipeline_account`` and the role
    ``pve_gateway`` again. Until then such a start may be left to fail in Proxmox, as before.
  - Provisioning - ``--check`` names every account and group of the policy that is over quota, also if it does not change.
