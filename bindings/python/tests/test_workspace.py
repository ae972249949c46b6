"""Attention's workspace on GPUs, over drawn problems. Planning for a target needs no device."""

from math import ceil, prod
from random import Random

import pytest

import ckplan

PROBLEMS = 500
# What a row of channels, and a side of a tile of scores, may be rounded up to.
CHANNELS, SCORES = 32, 128
BYTES_FOR_A_ROW = 8
BYTES_FOR_COUNTERS = 2048
MOST_PARTIAL_BYTES = 68 << 20
KEYS_IN_A_SHARE = 32


def drawn_problem(op, random):
    def size(most):
        return round(most ** random.random())

    def now_and_then():
        return random.random() < 0.2

    heads_k, hdim = size(16), random.choice([32, 64, 96, 128, 192, 256, size(256)])
    problem = {"dtype": "bf16", "batch": size(64), "nhead_k": heads_k, "nhead_q": heads_k * size(8)}
    problem |= {"seqlen_q": size(30_000), "seqlen_k": size(30_000), "hdim_q": hdim}
    problem |= {"hdim_v": 128 if hdim == 192 else hdim, "alignment": 2 if now_and_then() else 16}
    problem |= {"mask": random.choice(["none", "bottom_right"]), "dropout_p": 0.1 * now_and_then()}
    problem |= {flag: now_and_then() for flag in ("is_deterministic", "has_sinks", "has_mask_tensor")}
    if now_and_then():
        totals = {f"total_{side}": problem[f"seqlen_{side}"] * size(problem["batch"]) for side in "qk"}
        problem |= {"mode": "group", **totals}
    if now_and_then():
        shape = [problem[name] for name in ("batch", "nhead_q", "seqlen_q", "seqlen_k")]
        shape = [1 if now_and_then() else length for length in shape]
        strides = [prod(shape[axis + 1 :]) * (shape[axis] > 1) for axis in range(4)]
        problem |= {"bias": "elementwise", "BIAS.strides": strides, "has_bias_grad": op == "fmha_bwd"}
    return problem


def elements(tensor, *steps):
    """With its last axes rounded up to these."""
    shape = tensor["shape"]
    rounded = [ceil(length / step) * step for length, step in zip(shape[-len(steps) :], steps, strict=True)]
    return prod(shape[: -len(steps)]) * prod(rounded)


def allowance(problem, info):
    tensors = {tensor["name"]: tensor for tensor in info["tensors"] if tensor["use"] == "required"}
    rows = prod(tensors["LSE"]["shape"])
    heads = problem["batch"] * problem["nhead_q"]
    parts = {"statistics": BYTES_FOR_A_ROW * (rows + heads) + BYTES_FOR_COUNTERS}
    for name in tensors.keys() & {"DQ", "DK", "DV"}:
        parts[name] = 4 * elements(tensors[name], CHANNELS)
    if "DBIAS" in tensors:
        parts["DBIAS"] = 4 * elements(tensors["DBIAS"], SCORES, SCORES)
    if any("merge" in launch["kernel"] for launch in info["launches"]):
        # Each has its statistics.
        width = ceil(problem["hdim_v"] / CHANNELS) * CHANNELS
        shares = ceil(problem["seqlen_k"] / KEYS_IN_A_SHARE)
        parts["partial results"] = min(4 * shares * rows * (width + 4), MOST_PARTIAL_BYTES)
    if info["kernel"].startswith("hopper") and "lean" not in info["kernel"]:
        for name in tensors.keys() & {"Q", "K", "V", "O", "DO", "DQ", "DK", "DV"}:
            if problem["alignment"] < 16 or tensors[name]["shape"][-1] % 8:
                parts[f"packed {name}"] = 2 * elements(tensors[name], 8)
        if info["kernel"].endswith("biased") and (problem["alignment"] < 16 or problem["seqlen_k"] % 8):
            parts["packed BIAS"] = 2 * elements(tensors["BIAS"], 8)
        if "MASK" in tensors:
            parts["packed MASK"] = elements(tensors["MASK"], SCORES, SCORES) // 8
            if info["op"] == "fmha_fwd":  # without the NaNs that it hides
                parts["packed V"] = 2 * elements(tensors["V"], 8)
    return parts


@pytest.mark.parametrize("target", ["cuda:sm_90", "hip:gfx942"])
@pytest.mark.parametrize("op", ["fmha_fwd", "fmha_bwd"])
def test_the_workspace_holds_only_sums_statistics_and_packed_copies(op, target):
    random = Random(0)
    for _ in range(PROBLEMS):
        problem = drawn_problem(op, random)
        plan = ckplan.Plan(op, target, **problem)
        parts = allowance(problem, plan.info)
        assert plan.workspace_bytes <= sum(parts.values()), (problem, plan.kernel, parts)
