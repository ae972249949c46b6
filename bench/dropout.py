"""Finds out which scores dropout keeps, from attention's output alone."""

from typing import Any

import torch
from torch import Tensor

from ckplan.torch import attention

KEYS_AT_ONCE = 64


@torch.no_grad()
def kept_scores(q: Tensor, k: Tensor, seed: int, heads: slice = slice(None), **options: Any) -> Tensor:
    """Booleans [B, H, Sq, Sk], or [H, Tq, Tk] if packed, for a call that follows `torch.manual_seed(seed)`.

    Where all scores are equal and each channel of V is 1 for a single key, O is 0 just where that is dropped.
    """
    queries, keys = (x.new_zeros(*x.shape[:-1], KEYS_AT_ONCE) for x in (q, k))
    positions = torch.arange(k.shape[-3], device=k.device)
    channels = torch.arange(KEYS_AT_ONCE, device=k.device)
    columns = []
    for first in range(0, len(positions), KEYS_AT_ONCE):
        values = keys + (positions[:, None, None] == first + channels)
        torch.manual_seed(seed)
        columns.append(attention(queries, keys, values, **options)[..., heads, :] != 0)
    return torch.cat(columns, -1)[..., : len(positions)].transpose(-3, -2)
