"""Float32 products on a GPU: every bit of ordinary values counts, and infinities behave as usual."""

import pytest
import torch

from ckplan import Plan
from ckplan.torch import matmul

pytestmark = pytest.mark.parametrize("side", [512, 2048])


def test_the_identity_changes_no_bit(gpu, side):
    values = (1 + torch.rand(side, side, device=gpu)) * 2.0 ** torch.randint(
        -149, 127, (side, side), device=gpu
    )
    values[::2] *= -1
    values[1, 1] = torch.finfo(torch.float32).max
    identity = torch.eye(side, device=gpu)
    assert torch.equal(matmul(values, identity), values)
    assert torch.equal(matmul(identity, values), values)


def test_a_long_sum_of_one_sign_does_not_drift(gpu, side):
    a, b = torch.rand(side, 16384, device=gpu), torch.rand(16384, side, device=gpu)
    errors = matmul(a, b) / (a.double() @ b.double()) - 1
    assert errors.mean().abs() < 2 * torch.finfo(torch.float32).eps


def test_infinities_and_nans_go_where_they_belong(gpu, side):
    a, b = (torch.randn(side, side, device=gpu) * 1000 for _ in range(2))
    a[0, 0], a[1, 1], a[2, 2] = torch.inf, -torch.inf, torch.nan
    b[0, 0], b[0, 1], b[0, 2], b[3, 3] = -torch.inf, 0, 1, torch.inf
    out, exact = matmul(a, b), a.double() @ b.double()
    for kind in (torch.isposinf, torch.isneginf, torch.isnan):
        assert torch.equal(kind(out), kind(exact))


@pytest.mark.parametrize("factor", [1.0, 2.0**100])
def test_tiny_values_keep_their_bits(gpu, side, factor):
    a, b = (1 + torch.rand(side, side, device=gpu) for _ in range(2))
    a[::3] *= 2.0**-128
    b *= factor
    assert (matmul(a, b) / (a.double() @ b.double()) - 1).abs().max() < side**0.5 * torch.finfo(
        torch.float32
    ).eps


def test_infinity_times_the_least_denormal_is_infinite(gpu, side):
    a, b = (torch.ones(side, side, device=gpu) for _ in range(2))
    a[0, 0], b[0, 0] = torch.inf, 2.0**-149
    assert matmul(a, b)[0].isposinf().all()


def test_tiny_values_of_both_factors_count_beside_infinities(gpu, side):
    a, b = (1 + torch.rand(side, side, device=gpu) for _ in range(2))
    a[::2] *= 2.0**-128
    b[:, ::2] *= 2.0**-128
    a[1, 1], a[3, 3], b[5, 5] = -torch.inf, torch.nan, torch.inf
    steps = side**0.5 * torch.finfo(torch.float32).eps
    exact = (a.double() @ b.double()).float()
    torch.testing.assert_close(matmul(a, b), exact, rtol=steps, atol=0, equal_nan=True)


@pytest.mark.parametrize("kernel", ["64x64_direct", "128x128_direct", "16x32_thin", "32x64_thin"])
def test_tiny_values_count_at_the_edges_of_tiles(gpu, side, kernel):
    if torch.version.hip or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("these kernels are Hopper's")
    batch, m, n, k = 2, 130, 67, side + 11
    a, b = 1 + torch.rand(batch, m, k, device=gpu), 1 + torch.rand(batch, k, n, device=gpu)
    a[:, -1] *= 2.0**-128
    b[1, :, -1] *= 2.0**-128
    out = a.new_full((batch, m, n), torch.nan)
    plan = Plan(
        "gemm", "cuda:0", dtype="fp32", batch=batch, m=m, n=n, k=k, kernel=f"hopper_gemm_fp32_{kernel}"
    )
    for slot, tensor in zip("ABE", (a, b, out), strict=True):
        plan.set_tensor(slot, tensor)
    plan.execute(torch.cuda.current_stream())
    steps = k**0.5 * torch.finfo(torch.float32).eps
    torch.testing.assert_close(out, (a.double() @ b.double()).float(), rtol=steps, atol=0)
