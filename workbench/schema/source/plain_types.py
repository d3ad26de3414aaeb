"""The schema of each type that pasted source may use without defining it."""

from workbench.schema.compiled import Schema

_FORMATS = {
    "date": "date",
    "timedelta": "duration",
    "UUID": "uuid",
    "EmailStr": "email",
    "AnyUrl": "uri",
    "datetime": "iso-date-time",
    "time": "iso-time",
    "AwareDatetime": "date-time",
}
_SIGNS = {
    "Positive": "exclusiveMinimum",
    "NonNegative": "minimum",
    "Negative": "exclusiveMaximum",
    "NonPositive": "maximum",
}
# A set is not `uniqueItems`: Pydantic accepts a list with repeats, and drops them.
_LISTS = ("list", "List", "Sequence", "conlist", "tuple", "Tuple", "set", "Set", "frozenset", "conset")

PLAIN: dict[str, Schema] = {
    **{name: {"type": "string", "format": form} for name, form in _FORMATS.items()},
    **{name: {"type": "string"} for name in ("str", "StrictStr", "constr")},
    **{name: {"type": "integer"} for name in ("int", "StrictInt", "conint")},
    **{name: {"type": "number"} for name in ("float", "StrictFloat", "confloat", "Decimal", "condecimal")},
    **{name: {"type": "boolean"} for name in ("bool", "StrictBool")},
    **{name: {"type": "array"} for name in _LISTS},
    **{name: {"type": "object"} for name in ("dict", "Dict", "Mapping")},
    **{f"{sign}Int": {"type": "integer", keyword: 0} for sign, keyword in _SIGNS.items()},
    **{f"{sign}Float": {"type": "number", keyword: 0} for sign, keyword in _SIGNS.items()},
    "HttpUrl": {"type": "string", "format": "uri", "pattern": "^[Hh][Tt][Tt][Pp][Ss]?://"},
    "Any": {},
}
