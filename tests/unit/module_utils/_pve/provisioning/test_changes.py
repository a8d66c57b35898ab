from ansible_collections.userquota.core.plugins.module_utils._pve.provisioning.changes import PlannedChange, render


def test_a_change_shows_only_what_differs():
    before = {"cores": 4, "disk-gib": {"a": 1, "b": 2}, "templates": [1, 2], "vmid-range": [100, 199], "swap-mib": 0}
    after = {"cores": 0, "disk-gib": {"a": 1, "c": 2}, "templates": [2, 3], "vmid-range": [100, 299]}
    assert PlannedChange("alice@ldap", before, after).lines() == [
        "~ cores: 4 -> 0",
        "- disk-gib.b: 2",
        "+ disk-gib.c: 2",
        "- swap-mib: 0",
        "- templates: 1",
        "+ templates: 3",
        "~ vmid-range: [100, 199] -> [100, 299]",
    ]


def test_changes_that_differ_only_in_the_pool_are_one_entry():
    def grown(name, gib):
        pool = f"uq-{name}"
        return PlannedChange(
            f"{name}@ldap", {"pool": pool, "disk-gib": {pool: 1}}, {"pool": pool, "disk-gib": {pool: gib}}
        )

    assert render({name: grown(name, gib) for name, gib in {"a": 2, "b": 3, "c": 2}.items()}).splitlines() == [
        "2 users: a@ldap, c@ldap",
        "    ~ disk-gib.<pool>: 1 -> 2",
        "b@ldap",
        "    ~ disk-gib.uq-b: 1 -> 3",
    ]
