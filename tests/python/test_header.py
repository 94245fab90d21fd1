"""The constants that `trimtab export` gives a C host for its readings."""

import re

import trimtab
from programs import build_c, output_of
from trimtab import _native

ALIKE = ["queue-depth", "queue.depth", "Queue_Depth", "очередь", "队列", "9 */ ??/ /* \\", "S", "cpu"]


def header(names, symbol="web"):
    rules = [{"total": {"metric": name, "per_replica": 1}} for name in names]
    return _native.c_header(trimtab.Policy.from_dict({"max": 9, "rules": rules}).to_bytes(), symbol)


def constants(text):
    return re.findall(r"^#define (\w+_METRIC_\w+) ", text, re.MULTILINE)


def test_a_constant_is_named_after_its_metric():
    assert header(["http.requests/s", "cpu"]).splitlines()[-3:] == [
        "#define WEB_METRICS 2",
        "#define WEB_METRIC_HTTP_REQUESTS_S 0 /* http.requests/s */",
        "#define WEB_METRIC_CPU 1 /* cpu */",
    ]


def test_a_constant_follows_its_metric_when_the_order_changes():
    assert len(set(constants(header(ALIKE)))) == len(ALIKE)
    assert constants(header(ALIKE[::-1])) == constants(header(ALIKE))[::-1]


def test_an_hpas_repeated_name_has_a_constant_for_each_reading():
    rule = {"hpa": {"metric": "cpu", "source": "Resource", "utilization": 50}}
    policy = trimtab.Policy.from_dict({"max": 9, "kubernetes": {"version": "1.37"}, "rules": [rule, rule]})
    assert constants(_native.c_header(policy.to_bytes(), "web")) == ["WEB_METRIC_CPU", "WEB_METRIC_CPU_n2"]


def test_each_constant_is_the_index_of_its_metric_in_c(tmp_path):
    (tmp_path / "web.h").write_text(header(ALIKE))
    (tmp_path / "main.c").write_text(
        f"""#include <stdio.h>
        #include <trimtab.h>
        #include "web.h"
        int main(void) {{
            static uint64_t memory[4096];
            const size_t indexes[WEB_METRICS] = {{{", ".join(constants(header(ALIKE)))}}};
            trimtab_controller *controller;
            char name[64];
            if (trimtab_init_stored(memory, sizeof memory, web, sizeof web, &controller, 0)) return 1;
            for (size_t n = 0, index; n < WEB_METRICS; n++) {{
                if (trimtab_metric_name(controller, indexes[n], name, sizeof name, 0) || puts(name) < 0) return 2;
                if (trimtab_metric_index(controller, name, &index) || index != indexes[n]) return 3;
            }}
            return 0;
        }}
        """
    )
    assert output_of(build_c(tmp_path / "main.c", tmp_path)).splitlines() == ALIKE
