"""A small GPT over bytes that takes its attention function as an argument."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

VOCABULARY = 256
ROTARY_BASE = 10_000

# Has the signature of torch.nn.functional.scaled_dot_product_attention.
Attention = Callable[..., Tensor]


@dataclass(frozen=True)
class ModelSize:
    layers: int
    heads: int
    head_dim: int
    context: int

    @property
    def width(self) -> int:
        return self.heads * self.head_dim


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Rotary position embedding of x [B, S, H, D] by angles [S, 1, D / 2]."""
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class Block(nn.Module):
    def __init__(self, size: ModelSize, attention: Attention) -> None:
        super().__init__()
        width = size.width
        self.heads, self.attention = size.heads, attention
        self.to_qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor, angles: Tensor) -> Tensor:
        q, k, v = self.to_qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k, v = (each.transpose(1, 2) for each in (rotate(q, angles), rotate(k, angles), v))
        x = x + self.from_heads(self.attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return torch.add(x, self.mlp(x))


class GPT(nn.Module):
    angles: Tensor

    def __init__(self, size: ModelSize, attention: Attention) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, size.width)
        self.blocks = nn.ModuleList(Block(size, attention) for _ in range(size.layers))
        self.to_logits = nn.Sequential(nn.LayerNorm(size.width), nn.Linear(size.width, VOCABULARY))
        frequencies = ROTARY_BASE ** -(torch.arange(0, size.head_dim, 2) / size.head_dim)
        self.register_buffer("angles", torch.arange(size.context)[:, None, None] * frequencies)

    def forward(self, text: Tensor) -> Tensor:
        """The loss of predicting each byte of text [B, context + 1] from those before it."""
        x = self.embed(text[:, :-1])
        for block in self.blocks:
            x = block(x, self.angles)
        return nn.functional.cross_entropy(self.to_logits(x).flatten(0, 1), text[:, 1:].flatten())
