"""What the library offers: its devices, ops and kernels."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from textwrap import shorten
from typing import Any, SupportsIndex

from ckplan._error import Error
from ckplan._library import ask_json, library
from ckplan._values import as_integer

LONGEST_HINT = 300


def version() -> str:
    """The library's version."""
    return str(library().ck_version().decode())


def devices() -> dict[str, Any]:
    """The `devices` present, the one that `auto` picks, `unavailable` back ends, and planning `targets`."""
    return dict(ask_json(library().ck_devices_json))


def ops() -> list[dict[str, Any]]:
    """Every op, with its `attributes` and its `tensors` and `scalars` by slot."""
    return list(ask_json(library().ck_ops_json))


def kernels() -> list[dict[str, Any]]:
    """Every registered kernel. Its `name` is what the attribute `kernel` takes."""
    return list(ask_json(library().ck_kernels_json))


class Slots:
    """An op's or a plan's tensors or scalars, from their JSON."""

    def __init__(self, op: str, kind: str, slots: Iterable[dict[str, Any]]) -> None:
        self.op, self.kind, self.by_number = op, kind, list(slots)
        self.numbers = {slot["name"]: number for number, slot in enumerate(self.by_number)}

    def number(self, slot: str | SupportsIndex) -> int:
        """Of a slot that is given by name or number."""
        op, kind, names = self.op, self.kind, self.numbers
        if not isinstance(slot, str):
            number = as_integer(f"the {kind} slot", slot)
            if not 0 <= number < len(names):
                raise Error(f"{op} has no {kind} slot {number}: it has {len(names)}, counted from 0")
            return number
        if slot not in names:
            nearest = get_close_matches(slot.upper(), names, n=1)
            listed = shorten(", ".join(names) or "none", LONGEST_HINT)
            hint = f"did you mean '{nearest[0]}'?" if nearest else f"it has {listed}"
            raise Error(f"{op} has no {kind} {slot!r}; {hint}")
        return names[slot]


@dataclass(frozen=True)
class Schema:
    """What the binding needs to know of an op."""

    attributes: dict[str, dict[str, Any]]
    tensors: Slots
    scalars: Slots


@cache
def schemas() -> dict[str, Schema]:
    return {
        op["name"]: Schema(
            attributes={attribute["name"]: attribute for attribute in op["attributes"]},
            tensors=Slots(op["name"], "tensor", op["tensors"]),
            scalars=Slots(op["name"], "scalar", op["scalars"]),
        )
        for op in ops()
    }
