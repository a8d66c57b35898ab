"""Write schemas/policy.schema.json from the parser's tables.

PYTHONPATH=.collections .venv/bin/python -m tests.support.policy_schema
"""

import json

from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import DISK
from ansible_collections.userquota.core.plugins.module_utils._core.scopes import NODE, PER_GUEST, RUNNING, TOTAL
from ansible_collections.userquota.core.plugins.module_utils._policy import (
    courses,
    keys,
    leases,
    names,
    parser,
    places,
    roster_files,
    values,
)
from tests.support.reference import ROOT

PATH = ROOT / "schemas" / "policy.schema.json"
NATURAL = {"type": "integer", "minimum": 0}
NULL = {"type": "null"}
BOOLEAN = {"enum": [True, False, "true", "false", "yes", "no"]}
UNLIMITED = {"const": "unlimited"}
DAY = {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


def either(*schemas):
    return {"anyOf": list(schemas)}


def text(pattern):
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def name(kind):
    return {**text(kind.pattern), "maxLength": kind.longest}


def number(kind, least=0, most=values.GREATEST_NUMBER):
    digits = "0|[1-9][0-9]*" if kind == "integer" else r"0|[1-9][0-9]*|[0-9]*\.[0-9]+"
    return {"type": [kind, "string"], "minimum": least, "maximum": most, "pattern": f"^(?:{digits})$"}


def listed(item):
    return either({"type": "array", "items": item}, item, text(".*[,;].*"))


def named(kind, value):
    return {"type": ["object", "null"], "propertyNames": name(kind), "additionalProperties": value}


def section(properties, **more):
    spelled = {spelling: schema for key, schema in properties.items() for spelling in (key, key.replace("-", "_"))}
    return {"type": ["object", "null"], "properties": spelled, "additionalProperties": False, **more}


def described(description, schema):
    return {"description": description, **({"allOf": [schema]} if "$ref" in schema else schema)}


def sized(dimension, figure):
    return either(figure, ref("size")) if values.size_unit(dimension.unit) else figure


def dimension_schema(dimension, scope):
    figure = sized(dimension, ref("amount" if dimension.fractional else "count"))
    if dimension.nested:
        return either(figure, section({scope.kind: figure for scope in (TOTAL, *dimension.scopes)}, type="object"))
    if not dimension.itemised:
        return figure
    item = keys.item_name(dimension)
    forms = [{**named(item, figure), "type": "object"}]
    forms.append(figure if scope == PER_GUEST else {"enum": ["unlimited", 0, "0"]})
    if keys.is_allow_list(dimension):
        letter = {"pattern": "[A-Za-z]"}  # a bare number is a limit in the wrong place, not a name
        forms.append(either({"type": "array", "items": either(name(item), NATURAL)}, listed(name(item)) | letter))
    return either(*forms)


def dimension_schemas(scope):
    return {
        dimension.key: described(f"The most {dimension.nouns[1].format('NAME')}.", dimension_schema(dimension, scope))
        for dimension in keys.dimensions_in(scope)
    }


def one_or_more(item):
    return either({"type": "array", "items": item}, item)


def boost_schema(readers, **more):
    def amount(dimension):
        figure = sized(dimension, number("number" if dimension.fractional else "integer"))
        if dimension.nested:
            return either(figure, section({TOTAL.kind: figure}, type="object"))
        return named(keys.item_name(dimension), figure) if dimension.itemised else figure

    table = {
        "from": DAY,
        "until": DAY,
        keys.DAYS: number("integer", 1, values.MOST_DAYS),
        "reason": {"type": ["string", "integer"]},
        keys.PRIVATE_DISK: sized(DISK, number("number")),
    }
    table |= {dimension.key: amount(dimension) for dimension in keys.dimensions_in(TOTAL)}
    return section({key: table[key] for key in readers}, **more)


def key_schemas():
    def liftable(schema):
        return either(schema, UNLIMITED)

    def within(scope):
        return liftable(section(dimension_schemas(scope)))

    vmid = number("integer", values.VMID.least, values.VMID.most) | {"pattern": "^[1-9][0-9]{2,8}$"}
    pair = either({"type": "array", "items": vmid, "minItems": 2, "maxItems": 2}, text("[0-9]+ *[-,] *[0-9]+"))
    node = either(name(names.NODE_NAME), NATURAL)
    storages = listed(name(names.STORAGE))
    boost = boost_schema(keys.boost_keys(), type="object", required=["until"], minProperties=2)
    groups = listed(either(name(names.GROUP), {"type": "integer"}))
    hours = liftable(number("number", 1 / 3600, leases.MOST_HOURS) | {"not": text(r"0*\.?0*")})
    day = either(DAY, {"enum": ["never", "unlimited"]})
    table = {
        "pool": (
            "The accounting boundary. By default uq-<name before @>.",
            name(names.POOL) | {"not": text("uq(/.*)?")},
        ),
        "tier": ("The entry of `tiers` to start from.", {"type": ["string", "integer"]}),
        "nodes": ("Limits for one node. The totals hold too.", liftable(named(names.NODE_NAME, within(NODE)))),
        PER_GUEST.kind: ("The most for any one guest.", within(PER_GUEST)),
        RUNNING.kind: ("Limits over running guests.", within(RUNNING)),
        keys.PRIVATE_DISK: ("GiB on the user's private storage. Needs `private-storage`.", sized(DISK, ref("amount"))),
        "allowed-nodes": ("The only nodes that guests may be on.", listed(node)),
        "allowed-storages": ("The only storages that volumes may be on.", storages),
        "allowed-bridges": (
            "The only bridges and VNets to use, and granted: vmbr0, or with VLAN tags vmbr0/20 or vmbr0/100-109.",
            listed(name(names.BRIDGE)),
        ),
        "vmid-range": ("The lowest and the highest VMID to use.", liftable(pair)),
        "expires": ("The last day on which growth is admitted, as YYYY-MM-DD.", day),
        "access": ("A gated user has console and power only.", {"enum": list(keys.ACCESS)}),
        keys.CONTACT: ("An address or a URL, which users see with each refusal.", {"type": ["string", "integer"]}),
        leases.LEASE: (
            "For how many hours a guest may run, from its start or its last renewal.",
            either(hours, section({leases.HOURS: hours, leases.PCI_HOURS: hours}, type="object")),
        ),
        keys.GRACE_DAYS: (
            "How long after `expires` the playbook expire waits.",
            number("integer", most=values.MOST_DAYS),
        ),
        keys.BOOSTS: ("Amounts that are added to the totals for a time.", one_or_more(boost)),
        keys.MANAGERS: ("Users who may work on the account's guests, and boost it.", listed(ref("user"))),
        keys.MANAGER_GROUPS: ("Proxmox groups whose members are managers.", groups),
        keys.MANAGER_BOOSTS: (
            "The most that managers' boosts may add together, and the `days` that each may last.",
            boost_schema(keys.manager_boost_keys()),
        ),
        keys.FORMERLY: ("The user's earlier id, whose pool they take over. Needs `pool`.", ref("user")),
        keys.MEMBERS: ("The users who share it.", listed(ref("user"))),
        keys.MEMBER_GROUPS: ("Proxmox groups whose members share it.", groups),
        "media-storages": ("Storages to read ISO images and container templates from.", storages),
        "upload-storages": ("Shared storages to upload ISO images and container templates to.", storages),
        "backup-storages": ("Storages to back up to.", storages),
        "templates": ("VMIDs that may be cloned.", listed(vmid)),
        "migrate": ("Whether guests may be migrated between nodes.", BOOLEAN),
    }
    return {**dimension_schemas(TOTAL), **{key: described(*entry) for key, entry in table.items()}}


def build():
    def refs(readers, *without):
        return {key: ref(key) for key in readers if key not in without}

    def record(*without):
        return section(refs(keys.record_keys(), *without))

    renamed = {"dependencies": {keys.FORMERLY: ["pool"]}}
    project = section(refs(keys.project_keys()) | {keys.FORMERLY: name(names.PROJECT)}, **renamed)
    zfs = {"required": ["parent"], "properties": {"type": {"const": "zfs"}}}
    ceph = {"required": ["type"], "properties": {"type": {"const": "ceph"}, "parent": False, "sparse": False}}
    members = listed(either(ref("user"), text(f"(?:project )?{names.PROJECT.pattern}")))
    has_members = [{"required": [key]} for key in (keys.MEMBERS, keys.MEMBER_GROUPS, "member_groups")]
    row = section({"user": ref("user"), **refs(keys.record_keys())}, type="object", required=["user"])
    row["patternProperties"] = {r"\.": described("A column such as disk-gib.tank.", {})}
    private_storage = {
        "type": {"enum": list(parser.DEFAULT_HEADROOM)},
        "parent": name(names.DATASET),
        "nodes": ref("allowed-nodes"),
        "headroom-percent": number("number", most=parser.headroom.most),
        "sparse": BOOLEAN,
    }
    folder = name(names.FOLDER)
    private_media = {"path": folder, "shared": BOOLEAN, "nodes": ref("allowed-nodes"), "mountpoint": folder}
    roster = {
        "file": described("A CSV file, relative to the policy file.", name(names.PATH)),
        "user-column": described("The column with the user ids. By default `user`.", name(names.COLUMN)),
        "email-column": described("The column with mail addresses, for users who have none.", name(names.COLUMN)),
        "realm": described("For names that have none.", name(names.REALM)),
        "ignore-columns": described("Columns that are no keys of a record.", listed({"type": ["string", "integer"]})),
        "tier": ref("tier"),
    }
    roster = section({key: roster[key] for key in roster_files.roster_keys()}, type="object", required=["file"])
    top = {
        "rosters": ("CSV files with a user in each row.", either(one_or_more(either(roster, name(names.PATH))), NULL)),
        "version": ("The format's version.", {"enum": [0, "0", None]}),
        "name": ("Whose records these are. A policy changes only those of its own name.", name(names.POLICY)),
        courses.SEPARATE: ("Gives each user an account for this policy alone. Needs `name`.", either(BOOLEAN, NULL)),
        courses.BUDGET: (
            "Limits that all of this policy's accounts share. Needs `name`.",
            section(refs(keys.limit_keys())),
        ),
        "projects": ("Accounts that own guests, shared by their members.", named(names.PROJECT, project)),
        "defaults": ("Merged under each record. Gives an unlisted user nothing.", record(*keys.PERSONAL)),
        "tiers": ("Named starting points for records.", named(names.TIER, record(*keys.PERSONAL, "tier"))),
        "users": (
            "A record for each user id, or a list of user ids and rows.",
            either(
                named(names.USER, record() | renamed) | {"maxProperties": places.MOST_ENTRIES},
                {"type": "array", "items": either(ref("user"), row)},
            ),
        ),
        "proxmox-groups": (
            "A tier or a record for every member of a Proxmox group.",
            named(names.GROUP, either(ref("tier"), record(*keys.PERSONAL, "vmid-range"))),
        ),
        "admins": ("Users who are unlimited while they have no record.", either(listed(ref("user")), NULL)),
        "groups": (
            "Budgets that members share, beside their own limits.",
            named(
                names.GROUP,
                section(refs(keys.group_keys()) | {keys.MEMBERS: members}, type="object", anyOf=has_members),
            ),
        ),
        "private-media": ("Where private storages for uploads live.", section(private_media, required=["path"])),
        "private-storage": ("Where private storages live.", section(private_storage, anyOf=[zfs, ceph])),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "userquota.core policy, format version 0",
        **section({key: described(*top[key]) for key in parser.top_level_keys()}, type="object"),
        "definitions": {
            "count": either(number("integer"), UNLIMITED),
            "amount": either(number("number"), UNLIMITED),
            "size": text(r"(?:0|[1-9][0-9]*|[0-9]*\.[0-9]+) ?(?:[KMGTPkmgtp][Ii]?[Bb]?|[Bb])"),
            "user": name(names.USER),
            **key_schemas(),
        },
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(build(), indent=2) + "\n")
