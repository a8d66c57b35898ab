"""Parameter declarations, and the checks that Proxmox makes with them.

A declaration is one word, in which every part but the name is optional:

    name  #count  !  *  :type  (min..max)  [shortest..longest]  =a|b  @format  ^requires  ~pattern

`#count` declares name0, name1 and so on, `!` makes it required, and `*` marks the key of a property string whose name
may be left out. The type is b(oolean), i(nteger), n(umber) or a(rray); without one it is a string.
"""

import re
from dataclasses import dataclass

from .formats import FORMATS, split_list

UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"
NULL = object()  # JSON's null, or a key without `=` in a form
TYPES = {None: "string", "b": "boolean", "i": "integer", "n": "number", "a": "array"}
SHAPES = {
    "boolean": re.compile(r"[01]"),
    "integer": re.compile(r"[+-]?[0-9]+\n?"),  # Perl's `$` lets a last line feed pass
    "number": re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"),
}
WORD = re.compile(
    r"(?P<name>[\w-]+)(#(?P<count>\d+))?(?P<required>!)?(?P<default>\*)?(:(?P<type>\w))?"
    r"(\((?P<min>-?\d*)\.\.(?P<max>\d*)\))?(\[(?P<shortest>\d*)\.\.(?P<longest>\d*)\])?"
    r"(=(?P<enum>[^@^~]+))?(@(?P<format>[\w-]+))?(\^(?P<requires>[\w-]+))?(~(?P<pattern>.+))?"
)


@dataclass(frozen=True)
class Param:
    name: str
    type: str = "string"
    required: bool = False
    default_key: bool = False
    minimum: int | None = None
    maximum: int | None = None
    shortest: int | None = None
    longest: int | None = None
    enum: tuple | None = None
    format: str | None = None
    requires: str | None = None
    pattern: str | None = None

    def parse(self, value):
        """Return the typed value, or raise ValueError with Proxmox's complaint."""
        if isinstance(value, list | tuple):
            if self.type == "array":
                return list(value)
            if len(value) != 1 and not (self.format or "").endswith("-list"):
                raise ValueError(f"type check ('{self.type}') failed - got ARRAY")
            value = ",".join(map(str, value))
        text = str(value)
        if self.type in SHAPES:
            self._check_number(text)
        self._check_text(text)
        if self.format:
            self._check_format(text)
        return self.typed(text)

    def typed(self, value):
        """Proxmox returns integers and booleans as numbers, and all else, fractions too, as text."""
        return int(value) if self.type in ("integer", "boolean") else str(value)

    def _check_number(self, text):
        if not SHAPES[self.type].fullmatch(text):
            raise ValueError(f"type check ('{self.type}') failed - got '{text}'")
        if self.format:
            self._check_format(text)
        if self.minimum is not None and float(text) < self.minimum:
            raise ValueError(f"value must have a minimum value of {self.minimum}")
        if self.maximum is not None and float(text) > self.maximum:
            raise ValueError(f"value must have a maximum value of {self.maximum}")

    def _check_text(self, text):
        if self.enum and text not in self.enum:
            raise ValueError(f"value '{text}' does not have a value in the enumeration '{', '.join(self.enum)}'")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise ValueError("value does not match the regex pattern")
        if self.longest is not None and len(text) > self.longest:
            raise ValueError(f"value may only be {self.longest} characters long")
        if self.shortest is not None and len(text) < self.shortest:
            raise ValueError(f"value must be at least {self.shortest} characters long")

    def _check_format(self, text):
        name = self.format.removesuffix("-list")
        try:
            if name in FORMATS:
                for item in [text] if name == self.format else split_list(text):
                    FORMATS[name](item)
        except ValueError as error:
            raise ValueError(f"invalid format - {error}\n") from None


class Signature:
    """The parameters of one endpoint, or the keys of one property string."""

    def __init__(self, params):
        self.params = params
        self.required = [name for name, param in params.items() if param.required]

    def check(self, given):
        """Return the typed values and the complaints, both by name."""
        values, errors = {}, {}
        for name, value in given.items():
            param = self.params.get(name)
            if param is None:
                errors[name] = UNKNOWN
                continue
            try:
                values[name] = param.parse(value)
            except ValueError as error:
                errors[name] = str(error).replace("\n{option}.", f"\n{name}.")
            if param.requires and param.requires not in given:
                errors[param.requires] = f"missing property required by '{name}'"
        for name in self.required:
            if name not in given:
                errors[name] = "property is missing and it is not optional"
        return values, errors


def declare(words):
    params = {}
    for word in words.split():
        part = WORD.fullmatch(word)
        bounds = [int(part[key]) if part[key] else None for key in ("min", "max", "shortest", "longest")]
        param = Param(
            part["name"] + ("[n]" if part["count"] else ""),
            TYPES[part["type"]],
            bool(part["required"]),
            bool(part["default"]),
            *bounds,
            tuple(part["enum"].split("|")) if part["enum"] else None,
            part["format"],
            part["requires"],
            part["pattern"],
        )
        for index in range(int(part["count"])) if part["count"] else [""]:
            params[f"{part['name']}{index}"] = param
    return Signature(params)
