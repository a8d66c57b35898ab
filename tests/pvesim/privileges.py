"""The privileges and built-in roles of Proxmox VE 9."""


def _named(family, names):
    return frozenset(f"{family}.{name}" for name in names.split())


_VM_USER = _named("VM", "Audit Backup Config.CDROM Config.Cloudinit Console PowerMgmt") | _named(
    "VM.GuestAgent", "Audit FileRead FileSystemMgmt FileWrite"
)
_ADMINS = {
    "PVEDatastoreAdmin": _named("Datastore", "Allocate AllocateSpace AllocateTemplate Audit"),
    "PVEMappingAdmin": _named("Mapping", "Audit Modify Use"),
    "PVEPoolAdmin": _named("Pool", "Allocate Audit"),
    "PVESDNAdmin": _named("SDN", "Allocate Audit Use"),
    "PVESysAdmin": _named("Sys", "Audit Console Syslog"),
    "PVEUserAdmin": frozenset({"Group.Allocate", "Realm.AllocateUser", "User.Modify"}),
    "PVEVMAdmin": _VM_USER
    | _named("VM", "Allocate Clone GuestAgent.Unrestricted Migrate Replicate Snapshot Snapshot.Rollback")
    | _named("VM.Config", "CPU Disk HWType Memory Network Options"),
}
_ROOT_ONLY = _named("Sys", "AccessNetwork Incoming Modify PowerMgmt") | {"Permissions.Modify", "Realm.Allocate"}

PRIVILEGES = _ROOT_ONLY.union(*_ADMINS.values())
BUILT_IN_ROLES = {
    **_ADMINS,
    "Administrator": PRIVILEGES,
    "NoAccess": frozenset(),
    "PVEAdmin": PRIVILEGES - _ROOT_ONLY - {"Mapping.Modify"},
    "PVEAuditor": frozenset(name for name in PRIVILEGES if name.endswith(".Audit")),
    "PVEDatastoreUser": _named("Datastore", "AllocateSpace Audit"),
    "PVEMappingUser": _named("Mapping", "Audit Use"),
    "PVEPoolUser": _named("Pool", "Audit"),
    "PVESDNUser": _named("SDN", "Audit Use"),
    "PVETemplateUser": _named("VM", "Audit Clone"),
    "PVEVMUser": _VM_USER,
}

# Proxmox VE 8 has no privileges for the guest agent. VM.Monitor covers it.
BUILT_IN_ROLES_OF_8 = {
    role: frozenset(name for name in names if not name.startswith("VM.GuestAgent."))
    | ({"VM.Monitor"} if "VM.Allocate" in names else set())
    for role, names in BUILT_IN_ROLES.items()
}
