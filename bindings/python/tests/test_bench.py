"""bench/: that its commands run, count rightly, favour neither side, and time nothing that is wrong."""

import json
from itertools import count, product

import pytest
import torch

import ckplan.torch
from bench import timing
from bench.__main__ import main
from bench.commands.attention import FEATURES, Shape
from bench.problems.grouped import DIRECTIONS, FORMS
from bench.problems.mhc import TRAFFIC
from bench.races import attention, attention_peers, gemm, mhc
from bench.results import Report

QUICK = ["--shape", "2,4/2,128,64", "--mask", "causal"]
SMALL_LINES = ["gemm m=8 n=16 k=24", "mhc tokens=3 n=2 channels=8", "grouped experts=3 tokens=20 n=8 k=8"]


@pytest.fixture(autouse=True)
def _small_caches_and_samples(monkeypatch):
    monkeypatch.setattr(timing, "FLUSH_BYTES", 4)
    monkeypatch.setattr(attention, "CHECKED_SCORES", 2000)
    monkeypatch.setattr(gemm, "CHECKED_LINES", 7)
    monkeypatch.setattr(mhc, "CHECKED_ELEMENTS", 600)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.json"


@pytest.fixture
def run(path):
    def results_of(*argv):
        main([*argv, "--seconds", "0", "--json", str(path)])
        return Report.load(path).results

    return results_of


def test_it_writes_a_table_and_json(device, run, path, capsys):
    forward, backward = run(*QUICK, "--device", device)
    assert backward.problem.flops == 2.5 * forward.problem.flops
    printed = capsys.readouterr().out
    assert json.loads(path.read_text())["setup"]["hardware"] in printed
    assert f"| {backward.problem} | {backward.kernel} |" in printed
    assert f"| forward | **{forward.device.peer / forward.device.ours:.2f}** |" in printed


def test_features_are_timed_beside_the_plain_kernel(device, run):
    results = run("--shape", "2,4/2,70,16", "--device", device, "--features")
    assert len(results) == sum(len(each.masks) * len(each.directions) for each in FEATURES.values())
    assert {each.device.peer_name for each in results} == {"plain"}


@pytest.mark.parametrize(
    "settings",
    [
        "queries=1 keys=90 feature=window window=7",
        "queries=1 keys=90 feature=alibi layout=bhsd",
        "queries=30 keys=50 feature=boolean",
        "queries=50 keys=50 feature=window window=7 layout=fused direction=backward",
        "queries=40 keys=70 feature=bias-gradient direction=backward",
        "queries=40 keys=70 mask=causal layout=bhsd direction=backward",
    ],
)
def test_attention_and_its_peer_do_the_same_job(device, run, settings):
    line = f"attention batch=2 heads=4 heads_k=2 dim=20 dim_v=12 {settings}"
    peer = "math" if device == "cpu" else "efficient"
    assert len(run("sweep", "--problem", line, "--device", device, "--peer", peer)) == 1


def test_decoding_is_timed_forward_only(run):
    (result,) = run("--shape", "1,4/2,3/100,16", "--device", "cpu")
    assert (result.problem.mask, result.problem.direction) == ("full", "forward")
    assert result.problem.bytes == 2 * (3 * 4 + 100 * 2) * 16 * 4


def test_products_are_timed_in_each_layout_and_with_an_epilogue(device, run):
    options = "--layout", "nt", "tn", "--epilogue", "none", "gelu", "--split-k", "2"
    results = run("gemm", "--shape", "2,24,40,56", "24,40,56", "--device", device, *options)
    found = [(each.problem.batch, each.problem.layout, each.problem.epilogue) for each in results]
    assert found == list(product([2, 1], ["nt", "tn"], ["none", "gelu"]))


def test_the_cost_models_choice_is_timed_beside_the_tuned_one(device, run):
    results = run(
        "gemm", "--tuned", "--shape", "2,24,40,56", "--epilogue", "none", "relu", "--device", device
    )
    assert [each.device.peer_name for each in results] == ["tuned", "tuned"]


@pytest.mark.parametrize("shape", ["9,64,24,16", "3,50,7,9"])
def test_groups_are_timed_in_each_form_and_pass(device, run, shape):
    results = run("grouped", "--shape", shape, "--device", device, "--form", *FORMS, "--pass", *DIRECTIONS)
    assert [(each.problem.form, each.problem.direction) for each in results] == list(
        product(FORMS, DIRECTIONS)
    )
    assert all(each.kernel for each in results)


@pytest.mark.parametrize("peer", ["eager", "copy"])
def test_hyper_connections_are_timed_in_each_pass(device, run, peer):
    results = run("mhc", "--shape", "17,3,40", "2,4,8", "--device", device, "--dtype", "bf16", "--peer", peer)
    assert [each.problem.direction for each in results] == [*TRAFFIC, "pre"]
    assert [each.problem.bytes / (17 * 40 * 2) for each in results[:-1]] == [4, 7, 8, 18, 4 + 7 + 18, 3]


def test_hyper_connections_with_a_transposed_comb_are_not_timed(monkeypatch, run):
    post = ckplan.torch.mhc_post
    monkeypatch.setattr(
        ckplan.torch, "mhc_post", lambda y, state: post(y, state._replace(comb=state.comb.mT))
    )
    with pytest.raises(SystemExit, match="x is off"):
        run("mhc", "--shape", "17,3,40", "--device", "cpu", "--pass", "post")


def test_a_wrong_result_is_not_timed(monkeypatch, run, path):
    attend = ckplan.torch.attention
    monkeypatch.setattr(ckplan.torch, "attention", lambda q, k, v, **_: attend(q, k, v))
    with pytest.raises(SystemExit, match="out is off"):
        run(*QUICK, "--device", "cpu")
    assert Report.load(path).results == []


def test_a_peer_that_does_another_job_is_not_timed(monkeypatch, run):
    def ignores_the_mask(q, k, v, **_):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    monkeypatch.setattr(attention_peers, "scaled_dot_product_attention", ignores_the_mask)
    with pytest.raises(SystemExit, match="no peer; PyTorch: its out differs"):
        run(*QUICK, "--device", "cpu")


@pytest.mark.parametrize(
    ("module", "function", "message"),
    [
        (attention_peers, "scaled_dot_product_attention", "no peer; PyTorch: its dk holds NaN$"),
        (ckplan.torch, "attention", "backward: ckplan's dk holds NaN$"),
    ],
    ids=["the peer", "ckplan"],
)
def test_a_nan_outside_the_sample_is_traced_to_its_side(monkeypatch, run, module, function, message):
    def spoilt(q, k, v, **options):
        k = k.clone()
        k.register_hook(lambda dk: dk.index_fill(0, torch.tensor(0), torch.nan))
        return attend(q, k, v, **options)

    attend = getattr(module, function)
    monkeypatch.setattr(module, function, spoilt)
    with pytest.raises(SystemExit, match=message):
        run(*QUICK, "--device", "cpu", "--pass", "backward")


@pytest.mark.parametrize("reason", ["it did not compile", "CUDA out of memory"])
def test_a_peer_that_drops_out_is_named_with_its_reason(monkeypatch, run, capsys, reason):
    def broken(*_, **__):
        raise RuntimeError(reason)

    monkeypatch.setattr(torch, "baddbmm", broken)
    (result,) = run("gemm", "--shape", "2,8,8,8", "--epilogue", "relu", "--device", "cpu")
    assert (result.device.peer_name, result.objections) == ("PyTorch, bias apart", {"PyTorch": reason})
    assert "Without PyTorch: gemm" in capsys.readouterr().err


def test_a_cache_is_padded_for_a_peer_that_needs_one_width(run):
    (result,) = run("--shape", "1,4/2,1/100,20/12", "--device", "cpu")
    assert result.device.peer_name == "PyTorch"


def test_it_times_a_chosen_kernel_beside_a_chosen_peer(gpu, run):
    results = run(*QUICK, "--device", gpu, "--family", "portable", "--peer", "FA2")
    assert [(each.kernel.split("_")[0], each.device.peer_name) for each in results] == 2 * [
        ("portable", "FA2")
    ]


def test_a_kernel_that_does_not_take_the_problem_is_not_timed(run):
    with pytest.raises(SystemExit, match="no kernel whose name starts with 'hopper'"):
        run(*QUICK, "--device", "cpu", "--kernel", "hopper")


def test_workers_go_on_after_a_refused_problem(run, path):
    refused = "attention batch=1 heads=1 heads_k=1 queries=4 keys=4 dim=300 dim_v=300"
    with pytest.raises(SystemExit, match=r"dim=300 .*hdim_q"):
        run("sweep", "--problem", refused, *SMALL_LINES, "--device", "cpu", "--workers", "2")
    assert {each.problem.family() for each in Report.load(path).results} == {"gemm", "grouped", "mhc"}


def test_an_earlier_run_lends_its_problems_and_its_peers_times(run, path):
    before = run("sweep", "--problem", *SMALL_LINES, "--device", "cpu")
    after = run("sweep", "--against", str(path), "--rows", "k=", "--device", "cpu")
    assert [(each.problem, each.device.peer) for each in after] == [
        (each.problem, each.device.peer) for each in before[:2]
    ]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["sweep", "--problem", "gemm m=1 n=2"], "gemm needs k"),
        (["sweep", "--problem", "gemm m=1 n=2 k=0"], "k is '0', not a positive integer"),
        (["sweep", "--problem", "gemm m=1 n=2 k=3 layout=xy"], "not nt or nn"),
        (["sweep", "--against", __file__], "holds no results"),
        (["sweep", "--family", "gemm", "--rows", "nothing"], "leave no problem"),
        (["gemm", "--shape", "1,2"], "is not [B,]M,N,K"),
    ],
)
def test_bad_options_are_refused_by_name(argv, message, capsys):
    with pytest.raises(SystemExit):
        main([*argv, "--device", "cpu"])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("drift", "cost_of_going_first"), [(1, 0), (0, 50)])
def test_drift_and_position_favour_neither_side(drift, cost_of_going_first):
    calls = count()

    def clock(works):
        return [work() + drift * next(calls) + cost_of_going_first * (i < 2) for i, work in enumerate(works)]

    first, second = timing.compare(clock, [lambda: 1000, lambda: 1000], seconds=0)
    assert first == pytest.approx(second, rel=1e-5)


@pytest.mark.parametrize("step", [9, 10, 11])
def test_a_step_in_the_clock_rate_leaves_the_ratio(step):
    calls = count()

    def clock(works):
        return [work() * (1.5 if next(calls) >= step else 1) for work in works]

    first, second = timing.compare(clock, [lambda: 1000, lambda: 1200], seconds=0)
    assert second / first == pytest.approx(1.2)


def test_only_visible_scores_count():
    problem = Shape.parse("2,3,4/2,8").problem
    assert problem(dim_v=4).flops == 2 * 2 * 3 * (8 + 4) * (4 * 2)
    assert problem(mask="causal").flops == 4 * 2 * 3 * 8 * (1 + 2 + 2 + 2)
    assert problem(mask="causal", window=1).flops == 4 * 2 * 3 * 8 * (1 + 2 + 1 + 0)
    assert problem(queries=1, keys=9, window=2).flops == 4 * 2 * 3 * 8 * 3
