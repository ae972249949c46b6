"""What the library offers: its devices, ops and kernels."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, SupportsIndex

from ckplan._error import Error
from ckplan._library import ask_json, library
from ckplan._values import as_integer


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


@dataclass(frozen=True)
class Schema:
    """What the binding needs to know of an op."""

    op: str
    attributes: dict[str, dict[str, Any]]
    slot_names: dict[str, list[str]]

    def slot(self, kind: Literal["tensor", "scalar"], slot: str | SupportsIndex) -> int:
        """The number of a slot that is given by name or number."""
        names = self.slot_names[kind]
        if not isinstance(slot, str):
            number = as_integer(f"the {kind} slot", slot)
            if not 0 <= number < len(names):
                raise Error(f"{self.op} has no {kind} slot {number}: it has {len(names)}, counted from 0")
            return number
        if slot not in names:
            nearest = get_close_matches(slot.upper(), names, n=1)
            hint = f"did you mean '{nearest[0]}'?" if nearest else f"it has {', '.join(names)}"
            raise Error(f"{self.op} has no {kind} {slot!r}; {hint}")
        return names.index(slot)


@cache
def schemas() -> dict[str, Schema]:
    return {
        op["name"]: Schema(
            op["name"],
            attributes={attribute["name"]: attribute for attribute in op["attributes"]},
            slot_names={kind: [slot["name"] for slot in op[f"{kind}s"]] for kind in ("tensor", "scalar")},
        )
        for op in ops()
    }
