"""The results that each release pickled still open whole: with their figures, and with methods that work."""

import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import trimtab
import yaml
from frozen.freeze_results import GRID, figures

STORED = {path.parent.name: path for path in sorted(Path(__file__).parent.glob("*/results.pickle.gz"))}
FIGURES = {release: json.loads(path.with_name("results.json").read_text()) for release, path in STORED.items()}
pytestmark = pytest.mark.filterwarnings("ignore:spec.typo")


def opened(release, name):
    return pickle.loads(gzip.decompress(STORED[release].read_bytes()))[name]


def each(*names):
    cases = [(release, name) for release in STORED for name in FIGURES[release] if not names or name in names]
    assert cases
    return pytest.mark.parametrize(("release", "name"), cases)


def assert_holds(now, then):
    """A mapping may have gained keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    else:
        assert now == then


def test_this_version_has_its_results_stored():
    assert trimtab.__version__ in STORED


@pytest.mark.parametrize("release", STORED)
def test_they_open_in_a_process_that_has_not_imported_trimtab(release):
    code = "import gzip, pickle, sys; print(type(pickle.load(gzip.open(sys.argv[1]))['tuning']).__name__)"
    assert subprocess.check_output([sys.executable, "-c", code, STORED[release]], text=True) == "Tuning\n"


@each()
def test_the_figures_are_those_that_were_stored_and_survive_another_pickle(release, name):
    result = opened(release, name)
    for copy in (result, pickle.loads(pickle.dumps(result))):
        assert_holds(figures(copy), FIGURES[release][name])


@each("simulation", "comparison", "tuning", "native tuning", "tuning with an offer", "calibration")
def test_a_result_is_drawn(release, name):
    result = opened(release, name)
    assert result.plot().axes
    assert "replica-hours" in repr(result)
    assert "replica-hours" in result._repr_html_()
    assert "<img" in result.to_html()


@each("simulation")
def test_a_simulation_gives_its_ticks_and_its_controller(release, name):
    result = opened(release, name)
    assert isinstance(result, trimtab.Simulation)
    assert result.trace == opened(release, "trace")
    assert result.to_pandas()["offered"].sum() == pytest.approx(result.summary["offered"])
    assert "The decision at 2023-11-14T23:14:00Z" in result.explain("1h")
    assert trimtab.Controller.restore(result.policy, result.snapshot()).policy == opened(release, "policy")


@each("comparison")
def test_a_comparison_gives_each_simulation(release, name):
    result = opened(release, name)
    assert list(result.to_pandas().index) == list(result) == ["hpa", "total", "fixed at peak"]
    assert result["hpa"].summary == opened(release, "simulation").summary


@each("tuning", "native tuning", "tuning with an offer")
def test_a_tuning_is_written(release, name, tmp_path):
    result = opened(release, name)
    result.write(tmp_path / "tuned.yaml")
    assert trimtab.load(tmp_path / "tuned.yaml") == result.policy
    assert result.summary["tuned"]["train"]["offered"] in result.to_pandas()["offered"].tolist()
    assert bool(result.changes) == bool({"spec", "rules"} & set(yaml.safe_load(result.to_patch())))


@each("tuning with an offer")
def test_an_offer_is_written(release, name):
    result = opened(release, name)
    assert yaml.safe_load(result.alternative_yaml())["spec"]["policy"] == result.alternative.to_dict()


@each("policy")
def test_a_policy_with_a_warning_is_tuned_as_a_fresh_one_is(release, name):
    policy, trace = opened(release, name), opened(release, "trace")
    fresh = trimtab.tune(policy._origin.document, trace, capacity=20, loss=0.01, grid=GRID)
    assert trimtab.tune(policy, trace, capacity=20, loss=0.01, grid=GRID).policy == fresh.policy


@each("calibration")
def test_a_calibration_stands_for_its_service(release, name):
    result = opened(release, name)
    bounded = {"at_least": result.capacity, "assumed": result.assumed_capacity}
    assert yaml.safe_load(result.to_yaml())["capacity"] == (result.capacity if release == "0.2.0" else bounded)
    assert "slow_share" in trimtab.simulate(opened(release, "policy"), "scenario:steady", service=result).summary


@each("scan")
def test_a_scan_writes_its_patches(release, name, tmp_path):
    result = opened(release, name)
    result.write(tmp_path)
    assert (tmp_path / "shop_web.hpa.patch.yaml").read_text() == result.summary[0]["patch"]
    assert list(result.to_pandas().index) == ["shop/web", "shop/ghost"]
    assert "shop/ghost" in repr(result)
    assert "shop/ghost" in (tmp_path / "report.html").read_text()


@each("rightsizing")
def test_a_rightsizing_is_a_resources_block(release, name):
    assert yaml.safe_load(str(opened(release, name)))["resources"]["requests"] == {"cpu": "500m", "memory": "400Mi"}


@each("vertical policy")
def test_a_vertical_policy_keeps_its_bounds(release, name):
    recommender = trimtab.Recommender(opened(release, name), container="app")
    recommender.observe(t_ms=0, cpu=9)
    assert recommender.recommend().cpu.target == 2
