"""Blocks of a deterministic pass or a deep product wait for each other, on any share of the device."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

import ckplan.torch
from attention_cases import differentiate, make_inputs
from gemm_cases import judge, noise

RUNS = 10


def side_by_side(device, *works):
    """Repeats each on a thread and a stream of its own, and returns all that they gave."""

    def repeat(work):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            return [work() for _ in range(RUNS)]

    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    with ThreadPoolExecutor(len(works)) as threads:
        results = list(threads.map(repeat, works))
    wait()
    return results


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("hdim", [64, 128, 256])
@pytest.mark.parametrize("neighbour", ["itself", "products"])
def test_deterministic_backward_gives_the_same_bits_beside_other_work(device, neighbour, hdim, causal):
    length = 8192 if device == "cuda" else 300
    inputs = make_inputs(device, batch=1, heads=(8, 2), lengths=(length, length), hdims=(hdim, hdim))
    attend = partial(differentiate, ckplan.torch.attention, *inputs, causal=causal, deterministic=True)
    alone = attend()
    square = torch.randn(length, length, device=device)

    def multiply():
        square @ square

    own, other = side_by_side(device, attend, attend if neighbour == "itself" else multiply)
    for results in filter(None, own + other):
        assert all(torch.equal(results[name], alone[name]) for name in alone)


def test_a_deep_product_ends_where_not_all_of_its_blocks_run_at_once(gpu):
    a, b = noise(gpu, (2504, 6400), (6400, 4096))
    alone = ckplan.torch.matmul(a, b)
    judge({"out": alone}, a, b)
    context = torch.cuda.green_contexts.GreenContext.create(num_sms=16)
    torch.cuda.synchronize()
    with torch.cuda.stream(context.Stream()):
        assert torch.equal(ckplan.torch.matmul(a, b), alone)
    for results in side_by_side(gpu, *[partial(ckplan.torch.matmul, a, b)] * 2):
        assert all(torch.equal(each, alone) for each in results)
