"""The sizes of the problems that are timed, and attention's suites."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

SUITES = {
    "main": [
        "16,16,1024,128",
        "4,16,4096,128",
        "1,16,16384,128",
        "2,32/8,8192,128",
        "16,32,1024,64",
        "4,32,4096,64",
    ],
    "small": ["4,32,4096,32", "4,16,4096,96", "64,12,197,64"],
    "odd": ["3,12,1500,128", "5,14/2,2777,64", "7,10,777,80", "2,24,1000/5000,128", "32,8,384,128"],
    "wide": ["4,8,4096,256", "4,16,4096,192/128"],
    "decode": [
        "1,32/8,1/8192,128",
        "1,32/8,1/131072,128",
        "8,32/8,4/32768,128",
        "64,32/8,1/4096,128",
        "4,16,1/16384,128",
        "2,64/8,16/16384,64",
        "3,28/4,7/10007,128",
    ],
    "features": ["4,16,4096,128"],
    "cpu": ["1,8,2048,64"],
}
MOST_DECODING_QUERIES = 16


class Sizes(tuple[int, ...]):
    def __str__(self) -> str:
        return ", ".join(map(str, self))


def sizes_parser(form: str, *counts: int) -> Callable[[str], Sizes]:
    def parse(text: str) -> Sizes:
        sizes = text.replace(" ", "").split(",")
        if len(sizes) not in counts or not all(re.fullmatch(r"[1-9]\d*", size) for size in sizes):
            raise ArgumentTypeError(f"{text!r} is not {form} in positive integers")
        return Sizes(map(int, sizes))

    return parse


@dataclass(frozen=True)
class Shape:
    batch: int
    heads_q: int
    heads_k: int
    seqlen_q: int
    seqlen_k: int
    hdim_q: int
    hdim_v: int

    FORM: ClassVar = "B,H[/Hk],S[/Sk],D[/Dv]"

    @staticmethod
    def parse(text: str) -> "Shape":
        size = r"([1-9]\d*)"
        match = re.fullmatch(size + 3 * f",{size}(?:/{size})?", text.replace(" ", ""))
        if not match:
            raise ArgumentTypeError(f"{text!r} is not {Shape.FORM} in positive integers")
        sizes = match.groups()
        return Shape(*(int(size or sizes[at - 1]) for at, size in enumerate(sizes)))

    def __str__(self) -> str:
        pairs = (self.heads_q, self.heads_k), (self.seqlen_q, self.seqlen_k), (self.hdim_q, self.hdim_v)
        return ", ".join([str(self.batch), *(str(a) if a == b else f"{a}/{b}" for a, b in pairs)])

    @property
    def is_decoding(self) -> bool:
        """A few new tokens against a cache, which nobody differentiates."""
        return self.seqlen_q <= MOST_DECODING_QUERIES < self.seqlen_k

    def forward_flops(self, is_causal: bool, window_left: int = -1) -> int:
        """Counts only visible scores. The diagonal starts top-left, as PyTorch's does."""

        def visible(row: int) -> int:
            first = max(row - window_left, 0) if window_left >= 0 else 0
            return len(range(first, min(row + 1, self.seqlen_k) if is_causal else self.seqlen_k))

        scores = self.batch * self.heads_q * sum(map(visible, range(self.seqlen_q)))
        return 2 * scores * (self.hdim_q + self.hdim_v)
