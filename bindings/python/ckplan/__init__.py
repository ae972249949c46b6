"""Plans and runs the kernels that train transformers. `ckplan.torch` holds the PyTorch functions."""

from ckplan._catalog import devices, kernels, ops, version
from ckplan._error import Error
from ckplan._plan import Plan

__all__ = ["Error", "Plan", "devices", "kernels", "ops", "version"]
