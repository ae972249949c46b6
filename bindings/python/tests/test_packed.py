"""Packed sequences, each judged as a batch of its own."""

import pytest
import torch

import ckplan
from attention_cases import SEED, differentiate, judge, make_inputs
from bench.dropout import kept_scores
from ckplan.torch import attention

STARTS = {"q": [0, 70, 70, 71, 140, 150], "k": [0, 33, 40, 170, 170, 200]}
LENGTHS = {"q": [60, 0, 1, 65, 4], "k": [33, 5, 129, 0, 20]}
TOTALS = (155, 205)  # five rows follow the last sequence


def int32(values, device="cpu"):
    return torch.tensor(values, dtype=torch.int32, device=device)


class Packing:
    def __init__(self, device, has_gaps):
        self.device, self.arguments, self.spans = device, {}, {}
        for side, starts in STARTS.items():
            lengths = LENGTHS[side] if has_gaps else int32(starts).diff().tolist()
            self.spans[side] = [slice(at, at + length) for at, length in zip(starts, lengths, strict=False)]
            self.arguments[f"seqstart_{side}"] = int32(starts, device)
            if has_gaps:
                self.arguments[f"seqlen_{side}"] = int32(lengths, device)
        self.inputs = [x[0] for x in make_inputs(device, batch=1, lengths=TOTALS)]
        for tensor, side in zip(self.inputs, "qkkq", strict=True):
            tensor[self.outside(side)] = torch.nan

    def outside(self, side):
        rows = torch.ones(TOTALS[side == "k"], dtype=torch.bool, device=self.device)
        for span in self.spans[side]:
            rows[span] = False
        return rows

    def check(self, longest=(None, None), **options):
        arguments = self.arguments | {"max_seqlen_q": longest[0], "max_seqlen_k": longest[1]}
        torch.manual_seed(SEED)
        results = differentiate(attention, *self.inputs, return_lse=True, **arguments, **options)
        if "dropout_p" in options:
            options["kept"] = kept_scores(*self.inputs[:2], SEED, dropout_p=options["dropout_p"], **arguments)
        for name, side in (("out", "q"), ("dq", "q"), ("dk", "k"), ("dv", "k")):
            assert not results[name][self.outside(side)].any()
        for sequence in range(len(self.spans["q"])):
            self.judge_sequence(sequence, results, options)

    def judge_sequence(self, sequence, results, options):
        queries, keys = self.spans["q"][sequence], self.spans["k"][sequence]
        scores = sequence, slice(None), slice(queries.stop - queries.start), slice(keys.stop - keys.start)
        places = {"out": queries, "dq": queries, "dk": keys, "dv": keys, "bias": scores, "dbias": scores}
        places |= dict.fromkeys(("lse", "d_lse"), (slice(None), queries)) | {
            "kept": (slice(None), queries, keys)
        }

        def own(named):
            return {name: x[places[name]][None] if name in places else x for name, x in named.items()}

        inputs = [x[None, span] for x, span in zip(self.inputs, (queries, keys, keys, queries), strict=True)]
        judge(own(results), inputs, **own(options))


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("options", [{}, {"causal": True}, {"window": (9, 3), "align": "top_left"}], ids=str)
def test_results(device, has_gaps, options):
    Packing(device, has_gaps).check(**options)


@pytest.mark.parametrize("longest", [(70, 130), (1, 1)], ids=str)
def test_the_declared_longest_changes_no_result(device, longest):
    Packing(device, has_gaps=False).check(longest, causal=True)


def test_a_learned_bias_with_dropout(device):
    bias = torch.randn(5, 4, 65, 129, device=device, requires_grad=True)
    Packing(device, has_gaps=True).check((65, 129), bias=bias, dropout_p=0.3, softcap=5.0)


def test_alibi_sinks_and_the_gradient_of_lse(device):
    slopes, sinks = torch.rand(2, 4, device=device)
    d_lse = torch.randn(4, TOTALS[0], device=device)
    Packing(device, has_gaps=True).check(alibi_slopes=slopes, sinks=sinks, d_lse=d_lse)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seqstart_k": None}, "both seqstart_q and seqstart_k, but got only seqstart_q"),
        ({"seqstart_q": None, "seqstart_k": None, "max_seqlen_q": 5}, "belong to packed sequences"),
        ({"seqstart_q": [0, 5]}, "seqstart_q must be a torch.Tensor"),
        ({"seqstart_q": int32([])}, r"seqstart_q has shape \[0\]"),
        ({"seqstart_q": torch.tensor(STARTS["q"])}, "seqstart_q is torch.int64, but must be torch.int32"),
        ({"seqstart_k": int32([0, 5])}, r"seqstart_k has shape \[2\], but must be \[6\]"),
        ({"seqstart_k": int32(STARTS["k"], "meta")}, "seqstart_k is on meta"),
        ({"seqstart_k": int32(STARTS["k"][::-1])}, "SEQSTART_K"),
        ({"seqlen_q": int32(STARTS["q"])}, r"seqlen_q has shape \[6\], but must be \[5\]"),
        ({"max_seqlen_q": int32(70)}, "max_seqlen_q must be an integer"),
        ({"max_seqlen_k": -1}, "max_seqlen_k is -1"),
        ({"q": torch.zeros(1, 155, 4, 64).bfloat16()}, "packed q, k and v must have 3 dimensions"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    packing = Packing("cpu", has_gaps=False)
    with pytest.raises(ckplan.Error, match=message):
        attention(**dict(zip("qkv", packing.inputs, strict=False)) | packing.arguments | changes)
