"""Plan.tune, and what later plans make of the tuning cache."""

import pytest
import torch

import ckplan
from bench.bound_plan import BoundPlan
from gemm_cases import check, judge, noise

SIZES = {"m": 24, "n": 40, "k": 1032}
QUICK = 0.001


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    monkeypatch.setenv("CKPLAN_TUNING_CACHE", str(path))
    return path


def make_plan(device="cpu", **attributes):
    return ckplan.Plan("gemm", device, dtype="bf16", b_layout="col", **SIZES, **attributes)


def test_a_tuned_plan_keeps_its_tensors_and_runs_the_winner(device, cache):
    a, b, out = noise(device, (24, 1032), (1032, 40), (24, 40))
    plan = BoundPlan("gemm", [(a, b, out)], **SIZES).plan
    report = plan.tune(seconds=QUICK, dry_run=True)
    assert (plan.kernel, plan.workspace_bytes) == (report["kernel"], plan.info["workspace_bytes"])
    assert not cache.exists()
    plan.execute()
    judge({"out": out}, a, b)


def test_later_plans_take_the_winner_and_so_does_matmul(device, gemm_plans):
    report = make_plan(device).tune(seconds=QUICK)
    a, weight = noise(device, (24, 1032), (40, 1032))
    check(a, weight.T)
    for plan in (make_plan(device), gemm_plans[0]):
        assert (plan.info["chosen_by"], plan.kernel) == ("tuned", report["kernel"])


def test_a_damaged_cache_is_named_once_and_stops_nothing(cache, recwarn):
    cache.write_text("{")
    assert [make_plan().info["chosen_by"] for _ in range(2)] == 2 * ["cost_model"]
    (warning,) = recwarn
    assert str(cache) in str(warning.message)


def test_a_cache_that_cannot_be_written_is_named(cache, monkeypatch):
    plan = make_plan()
    cache.touch()
    monkeypatch.setenv("CKPLAN_TUNING_CACHE", str(cache / "below a file"))
    with pytest.warns(UserWarning, match="below a file"):
        assert not plan.tune(seconds=QUICK)["cache"]["saved"]


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        (lambda: make_plan().tune(seconds=-1), "seconds is -1"),
        (lambda: make_plan().tune(seconds=torch.nan), "seconds is nan"),
        (lambda: make_plan().tune(seconds="1"), "seconds must be a number"),
        (lambda: make_plan(kernel=make_plan().kernel).tune(), "nothing to choose"),
    ],
)
def test_what_cannot_be_tuned_is_named(tune, message):
    with pytest.raises(ckplan.Error, match=message):
        tune()
