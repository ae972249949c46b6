"""Holds ckplan.torch to one family of kernels, so that those that the dispatcher passes over can be timed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from ckplan import Plan
from ckplan.torch import _fmha


@contextmanager
def forced_family(prefix: str) -> Iterator[None]:
    """Each plan gets the best kernel whose name starts with `prefix`."""

    def plan(*names: str, **attributes: Any) -> Plan:
        for candidate in Plan(*names, **attributes).info["candidates"]:
            if candidate["kernel"].startswith(prefix) and "estimated_us" in candidate:
                return Plan(*names, kernel=candidate["kernel"], **attributes)
        raise RuntimeError(f"no kernel of the family {prefix!r} takes this problem")

    _fmha.prepare.cache_clear()
    try:
        with patch.object(_fmha, "Plan", plan):
            yield
    finally:
        _fmha.prepare.cache_clear()
