"""bench/: that it runs, counts rightly, and favours neither side."""

import json
from itertools import count

import pytest

import ckplan.torch
from bench import attention, timing
from bench.__main__ import main
from bench.features import FEATURES
from bench.shapes import Shape

QUICK = ["--shape", "2,4/2,128,64", "--mask", "causal", "--seconds", "0"]


def test_it_writes_a_table_and_json(device, tmp_path, capsys):
    path = tmp_path / "results.json"
    main([*QUICK, "--device", device, "--json", str(path)])
    report = json.loads(path.read_text())
    forward, backward = report["results"]
    assert backward["flops"] == 2.5 * forward["flops"]
    assert report["summary"]["forward"]["minimum"] == forward["device"]["peer"] / forward["device"]["ours"]
    printed = capsys.readouterr().out
    assert report["setup"]["hardware"] in printed
    assert "| 2, 4/2, 128, 64 | causal | backward |" in printed


def test_features_are_timed_as_shares(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(timing, "FLUSH_BYTES", 4)
    path = tmp_path / "results.json"
    main(["--shape", "2,4/2,70,16", "--seconds", "0", "--device", "cpu", "--json", str(path), "--features"])
    results = json.loads(path.read_text())["results"]
    assert [each["feature"] for each in results[::2]] == list(FEATURES)
    assert all(each["share"] == each["rate"] / each["plain_rate"] for each in results)
    assert "| 2, 4/2, 70, 16 | alibi, causal | backward |" in capsys.readouterr().out


def test_a_wrong_result_is_not_timed(monkeypatch, capsys):
    def ignores_the_mask(q, k, v, is_causal, enable_gqa):
        return ckplan.torch.scaled_dot_product_attention(q, k, v, enable_gqa=enable_gqa)

    monkeypatch.setattr(attention, "CONTENDERS", (ignores_the_mask, attention.CONTENDERS[1]))
    with pytest.raises(SystemExit, match="out is off"):
        main([*QUICK, "--device", "cpu"])
    assert "forward" not in capsys.readouterr().out


def test_it_times_a_chosen_family_beside_a_chosen_peer(gpu, tmp_path):
    path = tmp_path / "results.json"
    main([*QUICK, "--device", gpu, "--family", "portable", "--peer", "FA2", "--json", str(path)])
    report = json.loads(path.read_text())
    assert report["setup"]["peer"] == "FA2"
    assert [result["kernel"].split("_")[0] for result in report["results"]] == ["portable", "portable"]


def test_a_family_without_a_kernel_is_not_timed():
    with pytest.raises(SystemExit, match="no kernel of the family 'hopper'"):
        main([*QUICK, "--device", "cpu", "--family", "hopper"])


@pytest.mark.parametrize(("drift", "cost_of_going_first"), [(1, 0), (0, 50)])
def test_drift_and_position_favour_neither_side(drift, cost_of_going_first):
    calls = count()

    def clock(works):
        return [work() + drift * next(calls) + cost_of_going_first * (i < 2) for i, work in enumerate(works)]

    first, second = timing.compare(clock, [lambda: 1000, lambda: 1000], seconds=0)
    assert first == second


def test_only_visible_scores_count():
    shape = Shape.parse("2,3,4/2,8")
    assert shape.forward_flops(is_causal=False) == 4 * 2 * 3 * 8 * (4 * 2)
    assert shape.forward_flops(is_causal=True) == 4 * 2 * 3 * 8 * (1 + 2 + 2 + 2)
    assert shape.forward_flops(is_causal=True, window_left=1) == 4 * 2 * 3 * 8 * (1 + 2 + 1 + 0)
