"""The problems that are timed."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass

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
    "features": ["4,16,4096,128"],
    "cpu": ["1,8,2048,64"],
}


@dataclass(frozen=True)
class Shape:
    batch: int
    heads_q: int
    heads_k: int
    seqlen_q: int
    seqlen_k: int
    hdim: int

    @staticmethod
    def parse(text: str) -> "Shape":
        size = r"([1-9]\d*)"
        match = re.fullmatch(rf"{size},{size}(?:/{size})?,{size}(?:/{size})?,{size}", text.replace(" ", ""))
        if not match:
            raise ArgumentTypeError(f"{text!r} is not B,H[/Hk],S[/Sk],D in positive integers")
        batch, heads_q, heads_k, seqlen_q, seqlen_k, hdim = match.groups()
        return Shape(*map(int, (batch, heads_q, heads_k or heads_q, seqlen_q, seqlen_k or seqlen_q, hdim)))

    def __str__(self) -> str:
        def pair(for_q: int, for_k: int) -> str:
            return str(for_q) if for_q == for_k else f"{for_q}/{for_k}"

        heads, lengths = pair(self.heads_q, self.heads_k), pair(self.seqlen_q, self.seqlen_k)
        return f"{self.batch}, {heads}, {lengths}, {self.hdim}"

    def forward_flops(self, is_causal: bool, window_left: int = -1) -> int:
        """Counts only visible scores. The diagonal starts top-left, as PyTorch's does."""

        def visible(row: int) -> int:
            first = max(row - window_left, 0) if window_left >= 0 else 0
            return len(range(first, min(row + 1, self.seqlen_k) if is_causal else self.seqlen_k))

        return 4 * self.batch * self.heads_q * sum(map(visible, range(self.seqlen_q))) * self.hdim
