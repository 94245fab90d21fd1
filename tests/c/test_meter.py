from pathlib import Path

import pytest
from programs import build_c, output_of


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_c(Path(__file__).with_name("meter.c"), tmp_path_factory.mktemp("meter"))


@pytest.mark.parametrize(
    "name",
    [
        "traffic_is_counted",
        "failures_are_not_served",
        "the_limit_spans_slots",
        "processes_share_it",
        "misuse_changes_nothing",
    ],
)
def test_meter(program, name):
    output_of(program, name)


def test_a_proxy_obeys_and_readings_are_matched_by_name(tmp_path):
    assert output_of(build_c(Path(__file__).with_name("proxy.c"), tmp_path, flags=["-std=c11"])) == ""
