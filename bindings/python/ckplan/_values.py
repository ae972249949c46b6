"""Python values as C values. ctypes would wrap a large integer and cut a string at NUL without a word."""

from ctypes import c_int64, sizeof
from typing import Any

from ckplan import _abi
from ckplan._error import Error


def plain(value: object) -> object:
    """NumPy's and PyTorch's scalars and arrays as Python's numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def as_integer(what: str, value: object) -> int:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise Error(f"{what} must be an integer, but is {value!r}")
    if not -(2**63) <= value < 2**63:
        raise Error(f"{what} is {value:#x}, which doesn't fit a signed 64-bit integer")
    return value


def as_number(what: str, value: object) -> int | float:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Error(f"{what} must be a number, but is {value!r}")
    return value if isinstance(value, float) else as_integer(what, value)


def as_text(what: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise Error(f"{what} must be a string, but is {value!r}")
    if "\0" in value:
        raise Error(f"{what} is {value!r}, but can't hold a NUL character")
    return value.encode(errors="backslashreplace")


def is_flag(declaration: dict[str, Any]) -> bool:
    return declaration["kind"] == "integer" and (declaration["min"], declaration["max"]) == (0, 1)


def as_attribute(name: str, value: object, declaration: dict[str, Any] | None) -> _abi.ck_attribute:
    what = f"attribute {name!r}"
    attribute = _abi.ck_attribute(sizeof(_abi.ck_attribute), as_text("an attribute's name", name))
    match value := plain(value):
        case bool() if declaration is None or is_flag(declaration):
            attribute.kind, attribute.integer = _abi.CK_KIND_INTEGER, value
        case bool():
            raise Error(f"{what} is {value}, but is no flag of this op")
        case int():
            attribute.kind, attribute.integer = _abi.CK_KIND_INTEGER, as_integer(what, value)
        case float():
            attribute.kind, attribute.real = _abi.CK_KIND_REAL, value
        case str():
            attribute.kind, attribute.word = _abi.CK_KIND_WORD, as_text(what, value)
        case list() | tuple():
            entries = [as_integer(f"each entry of {what}", entry) for entry in value]
            attribute.kind, attribute.list_length = _abi.CK_KIND_LIST, len(entries)
            attribute.list = (c_int64 * len(entries))(*entries)
        case _ if declaration and "words" in declaration:
            raise Error(f"{what} must be one of the strings {declaration['words']}, but is {value!r}")
        case _:
            raise Error(f"{what} must be a number, a string or a list of integers, but is {value!r}")
    return attribute
