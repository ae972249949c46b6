"""ckplan.torch.grouped_gemm, and the list form through a plan."""

from random import Random

import pytest
import torch

import ckplan
from bench.bound_plan import BoundPlan
from ckplan.torch import grouped_gemm
from gemm_cases import VIEWS, check, judge, noise, offsets_of

SIZES = [0, 130, 1, 0, 77, 8]
ROWS, GROUPS, K, N = sum(SIZES), len(SIZES), 72, 136


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("shapes", [((ROWS, K), (GROUPS, K, N)), ((K, ROWS), (ROWS, N))], ids=["rows", "sum"])
def test_results(device, dtype, shapes):
    check(*noise(device, *shapes, dtype=dtype), offsets=offsets_of(SIZES, device))


@pytest.mark.parametrize(
    ("sizes", "k", "n"), [([300], 64, 64), ([5, 3], 67, 131), ([0, 0], 8, 8), ([2, 3], 0, 8), ([2, 3], 8, 0)]
)
def test_sizes(device, sizes, k, n):
    check(*noise(device, (sum(sizes), k), (len(sizes), k, n)), offsets=offsets_of(sizes, device))


def test_empty_groups_and_rows_past_the_last_offset_get_zeros(device):
    a, b, d_out = noise(device, (ROWS + 5, K), (GROUPS, K, N), (ROWS + 5, N))
    a[ROWS:] = d_out[ROWS:] = torch.nan
    results = check(a, b, d_out, offsets=offsets_of(SIZES, device))
    for zeros in (results["out"][ROWS:], results["da"][ROWS:], results["db"][[0, 3]]):
        assert not zeros.any()


@pytest.mark.parametrize("which", range(3), ids=["a", "b", "d_out"])
@pytest.mark.parametrize("view", VIEWS)
def test_views(device, view, which):
    tensors = noise(device, (ROWS, K), (GROUPS, K, N), (ROWS, N))
    tensors[which] = VIEWS[view](tensors[which])
    check(*tensors, offsets=offsets_of(SIZES, device))


def test_offsets_that_are_the_tail_of_the_starts_keep_the_operands_alignment(device, gemm_plans):
    check(*noise(device, (ROWS, K), (GROUPS, K, N)), offsets=offsets_of([0, *SIZES], device)[1:])
    assert [plan.info["alignment"] for plan in gemm_plans] == [16, 16, 16]


def test_transposed_weights_gradient_is_laid_out_like_them(device):
    a, weights = noise(device, (ROWS, K), (GROUPS, N, K))
    assert check(a, weights.mT, offsets=offsets_of(SIZES, device))["db"].mT.is_contiguous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b, ends: grouped_gemm(a[None], b, ends), "a must have 2 dimensions and b 3"),
        (lambda a, b, ends: grouped_gemm(a, b.mT, ends), "as many columns as b has rows"),
        (lambda a, b, ends: grouped_gemm(a, b, ends[1:]), r"offsets has shape \[5\], but must be \[6\]"),
        (lambda a, b, ends: grouped_gemm(a, b[:0], ends[:0]), r"offsets has shape \[0\]"),
        (
            lambda a, b, ends: grouped_gemm(a, b, ends.long()),
            "offsets is torch.int64, but must be torch.int32",
        ),
        (lambda a, b, ends: grouped_gemm(a, b, ends.to("meta")), "offsets is on meta"),
        (lambda a, b, ends: grouped_gemm(a, b, ends.tolist()), "offsets must be a torch.Tensor"),
        (lambda a, b, ends: grouped_gemm(a, b, ends.flip(0)), "OFFSETS"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ckplan.Error, match=message):
        call(*noise("cpu", (ROWS, K), (GROUPS, K, N)), offsets_of(SIZES, "cpu"))


class Products:
    """Products of drawn sizes, each in a corner of its own matrix of three stacks."""

    def __init__(self, count, device):
        random, most = Random(0), 40
        self.a, self.b, self.out = stacks = noise(device, *3 * [(count, most, most)])
        self.is_used = [torch.zeros(x.shape, dtype=torch.bool) for x in stacks]
        self.products = []
        for group in range(count):
            m, n, k = (random.randint(0, most) for _ in range(3))
            corners = [(group, slice(rows), slice(columns)) for rows, columns in ((m, k), (k, n), (m, n))]
            self.products.append(tuple(x[corner] for x, corner in zip(stacks, corners, strict=True)))
            for is_used, corner in zip(self.is_used, corners, strict=True):
                is_used[corner] = True

    def refill(self):
        for stack, is_used in zip((self.a, self.b), self.is_used, strict=False):
            stack.normal_().masked_fill_(~is_used.to(stack.device), torch.nan)
        self.out.fill_(torch.nan)

    def judge(self):
        assert self.out.isnan().cpu().equal(~self.is_used[2])
        judge({"out": self.out.nan_to_num()}, self.a.nan_to_num(), self.b.nan_to_num())


def test_a_list_names_its_slots_by_group(device):
    listed = Products(3, device)
    bound = BoundPlan.of_list(listed.products)
    bound.plan.set_tensor("E2", listed.products[2][2])
    with pytest.raises(ckplan.Error, match="no tensor 'E3'"):
        bound.plan.set_tensor("E3", None)
    listed.refill()
    bound()
    listed.judge()


def test_a_list_of_1000_groups_is_captured_with_its_bindings(gpu):
    listed, graph = Products(1000, gpu), torch.cuda.CUDAGraph()
    bound = BoundPlan.of_list(listed.products)
    with torch.cuda.graph(graph):
        bound()
    # The graph must not see a later binding.
    for group, (_, _, out) in enumerate(Products(1000, gpu).products):
        bound.plan.set_tensor(f"E{group}", out)
    bound()
    for _ in range(2):
        listed.refill()
        graph.replay()
        listed.judge()
