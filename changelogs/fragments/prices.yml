security_fixes:
  - A forced delete, a container's deleted volume and a dropped pending volume no longer pay for a new disk in the same
    update, since Proxmox may keep them. A restore over a guest gets no credit for a CD drive, a template's disk or a
    volume that another guest uses.
  - An update of a VM is charged for the worst state in which it can stop halfway, for network rates and PCI devices too.
  - A volume counts as a cloud-init drive only if Proxmox takes it for one.
  - A drive that names its volume twice, as in ``tank:1,volume=tank:500``, or by a file's path is refused.
  - A ``size=`` below the volume's real size is refused in a container's config, and in a snapshot or a VM's backup.
  - A migration that would leave an unreferenced volume behind, where nothing counts it, is refused. So is a volume on a
    storage that lacks its guest's content type, where Proxmox would not list it.
breaking_changes:
  - Only admins can make a privileged container, also on Proxmox VE 8. The gateway makes a new one unprivileged. Remove
    a false ``unprivileged`` from gated tasks and requests, or have an admin make that container.
  - Where an account has no room for both, delete the old disk in one update and add the new one in the next. A VM's
    unused disk can still be swapped in one.
minor_changes:
  - An entry of ``allowed-bridges`` can pin VLAN tags, as ``vmbr0/20`` or ``vmbr1/100-109``. Provisioning and the audit
    warn about a template whose NIC is outside the pins.
  - During ``grace-days``, guests can be started and backed up within the limits.
  - Through the gateway, a stopped guest needs no room in its node's capacity until it is started.
bugfixes:
  - The gateway refuses a volume for a VMID that has no guest, unless the caller has ``Datastore.Allocate`` on the storage
    and so can list and remove it.
  - An ISO image or a container template with a name such as ``ci-vm-1.iso`` is no longer taken for a guest's volume.
  - Admission accepts ``import-from=nas:0/cloud.qcow2``, ``cdrom=none,media=cdrom`` and a clone with ``target=localhost``.
