"""The page, in a real browser, and the routes that it reads."""

import json
import re
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode, urlsplit

import pytest
from daemon.browser import browsing
from daemon.rig import constant, fetch, policy
from nginx_server import wait_until

ODD = '../<img src=x onerror="document.body.remove()">\\ é&#+%20\n\x1b' + "w" * 100
WIDTHS = 1280, 360
NAMES = "#rows a"


@pytest.fixture
def tab(tmp_path):
    with browsing(tmp_path) as tab:
        yield tab
        assert tab.seen("Runtime.exceptionThrown") == []
        assert [each for each in tab.seen("Log.entryAdded") if each["entry"]["source"] != "network"] == []
        assert {urlsplit(url).hostname for url in tab.requests() if not url.startswith("data:")} == {"127.0.0.1"}


def url(daemon, **choices):
    return f"http://127.0.0.1:{daemon.port}/#{urlencode(choices)}"


def fits(tab):
    """Whether nothing reaches beyond the window, wide or narrow."""
    spare = []
    for width in WIDTHS:
        tab.resize(width)
        spare.append(tab.run("document.documentElement.clientWidth - document.documentElement.scrollWidth"))
    return min(spare) >= 0


def asked_for(tab, route):
    return sum(urlsplit(each).path == route for each in tab.requests())


def test_the_routes_give_a_trend_a_day_and_the_changes(daemon):
    daemon.start({ODD: daemon.workload("w", jobs=30)})
    daemon.reaches("w", 3)
    named = "?" + urlencode({"name": ODD})
    wait_until(lambda: daemon.decision(ODD)["replicas"] == 3)
    own, status, fleet = (json.loads(daemon.get(route)) for route in ("/daemon", "/status", "/fleet"))
    assert list(own) == [key for key in status if key != "workloads"]
    assert list(fleet["workloads"][0]) == [*status["workloads"][0], "trend"]
    assert set(fleet["workloads"][0]["trend"]["desired"]) == {3}
    workload = json.loads(daemon.get("/workload" + named))
    history, day = workload["history"], workload["day"]
    assert (history["requested"][:2], history["readings"]["jobs"][:2]) == ([1, 3], [30, 30])
    assert day["unix_ms"] == [history["unix_ms"][-1] // 600_000 * 600_000 - 600_000 * (143 - at) for at in range(144)]
    assert [(day[key][0], day[key][-1]) for key in ("ready", "desired")] == [(None, 3)] * 2
    assert day["readings"]["jobs"][-1] == 30
    [change] = json.loads(daemon.get("/changes" + named))["changes"]
    assert (change["replicas"], change["desired"], change["readings"]) == (1, 3, {"jobs": 30})
    assert [fetch(daemon.port, path)[0] for path in ("/changes", "/changes?name=x")] == [404, 404]


@pytest.mark.tools
def test_one_workload_has_an_address_with_its_charts_and_changes(daemon, tab):
    metrics = {"<b>jobs": {"command": ["cat", "w.jobs"]}}
    rules = [{"total": {"metric": "<b>jobs", "per_replica": 10}}]
    daemon.start({ODD: daemon.workload("w", jobs=30, policy=policy(max=8, rules=rules), metrics=metrics)})
    daemon.reaches("w", 3)
    tab.call("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
    tab.open(url(daemon))
    tab.shows("#rows td", "3 / 3")
    assert (tab.each(NAMES), tab.each("#rows .tag"), fits(tab)) == ([ODD], ["ok"], True)

    tab.click(NAMES)
    tab.shows("li", "1 ↗ 3Scale from 1 to 3")
    address = tab.run("location.href")
    tab.open("about:blank")
    tab.open(address)
    tab.shows("li", "read <b>jobs 30")
    assert (tab.each("h1"), tab.each("img, b"), fits(tab)) == ([ODD], [], True)
    assert "Hold at 3" in tab.each(".decision")[0]
    assert tab.each("figure:first-child .key") == ["desired 3", "requested 3", "ready 3", "min 1", "max 8"]
    assert tab.each("figure:first-child .value") == ["0", "1", "2", "3"]
    [levels] = daemon.decision(ODD)["thresholds"]
    targets = [f"grows above {levels['grow_above']:.3g}", f"releases below {levels['release_below']:.3g}"]
    assert tab.each("figure:last-child .key") == ["30", *targets]
    assert len(tab.each("figure:last-child path:is(.target, .bound)")) == 2

    [change] = json.loads(daemon.get("/changes?" + urlencode({"name": ODD})))["changes"]
    for zone, hours in ("", 5.5), ("utc", 0):
        tab.open(url(daemon, name=ODD, range="day", zone=zone))
        changed = datetime.fromtimestamp(change["unix_ms"] // 1000, timezone(timedelta(hours=hours)))
        tab.shows("#ranges", "ten minutes, in UTC" if zone else "ten minutes, in Asia/")
        assert tab.each("li time") == [f"{changed:%b} {changed.day} {changed:%H:%M:%S}"]
        ticks = tab.each("figure:first-child .time")
        assert len(ticks) >= 4
        assert all(re.fullmatch(r"\d\d:00|\w{3} \d+", tick) for tick in ticks)
    tab.point(".plot")
    tab.shows(".key", "desired missing")

    # The changes are dear, and are not asked for while there can be no new one.
    polls, reads = asked_for(tab, "/workload"), asked_for(tab, "/changes")
    wait_until(lambda: asked_for(tab, "/workload") >= polls + 2)
    assert asked_for(tab, "/changes") == reads
    assert daemon.command("hold", daemon.config, ODD, "--replicas", "6").returncode == 0
    tab.shows("li:first-child", "3 ↗ 6")
    tab.shows(".notice", "Held at 6 until")
    tab.open(url(daemon, name=ODD, range="recent"))
    tab.shows("rect.held")
    tab.click("#title a")
    tab.shows("#rows td", "Held at 6 until")

    daemon.stop()
    tab.shows("#notices", "The daemon does not answer")
    assert tab.each(NAMES) == [ODD]


@pytest.mark.tools
def test_a_thousand_workloads_are_one_table_with_the_troubled_first(daemon, tab):
    calm = {
        "policy": policy(interval="3s", rules=[{"schedule": {"from": "0 9 * * *", "until": "0 17 * * *", "min": 1}}])
    }
    workloads = {f"w{number}": calm | {"target": {"publish": {}}} for number in range(1000)}
    full = daemon.workload("full", count=5, jobs=200, policy=policy(max=5))
    daemon.start(workloads | {"w700": full, "w900": daemon.workload("lost", jobs="")})
    wait_until(lambda: fetch(daemon.port, "/readyz")[0] == 200)
    tab.open(url(daemon))
    tab.shows("#groups", "All 1,000In trouble 2")
    assert tab.each(NAMES) == ["w900", "w700", *(name for name in workloads if name not in {"w700", "w900"})]
    assert tab.each("#rows tr:nth-child(-n + 3) .tag") == ["failing", "signal_missing", "at_maximum", "ok"]
    assert (len(tab.each("#rows svg", "0")), fits(tab)) == (1000, True)

    tab.type("#filter", "W99")
    assert tab.each(NAMES) == ["w99", *(f"w99{digit}" for digit in range(10))]
    tab.type("#filter", "w9 metrics.jobs")
    assert tab.each(NAMES) == ["w900"]
    tab.type("#filter", "nothing")
    assert (tab.each(NAMES), tab.each("#none")) == ([], ["No workload matches."])
    assert {urlsplit(each).path for each in tab.requests() if each.startswith("http")} == {"/", "/fleet"}

    tab.open(url(daemon, only="trouble"))
    wait_until(lambda: tab.each(NAMES) == ["w900", "w700"])
    tab.click(NAMES)
    tab.shows(".notice", "metrics.jobs: ")
    tab.run("history.back()")
    wait_until(lambda: tab.each(NAMES) == ["w900", "w700"])
    tab.open(url(daemon, name="gone"))
    tab.shows(".notice", "no workload of that name")


@pytest.mark.tools
def test_an_objective_shows_what_is_left_of_its_budget_or_how_often_it_was_spent(daemon, tab):
    def serving(name, slow):
        metrics = constant(rate=1000, slow=slow, in_flight=5)
        objective = {"latency": "250ms", "target": "99%"}
        return daemon.workload(name, objective=objective, policy=policy(min=1, max=1, rules=[]), metrics=metrics)

    daemon.start({"kept": serving("kept", 4), "missed": serving("missed", 196)})
    wait_until(lambda: all((daemon.status(name)["objective"] or {}).get("achieved") for name in ("kept", "missed")))
    tab.open(url(daemon))
    tab.shows(NAMES)
    assert (tab.each(NAMES), tab.each("td:nth-child(4)")) == (["missed", "kept"], ["spent 19.6 times", "60%"])
    tab.open(url(daemon, name="kept"))
    tab.shows(".tiles", "Achieved99.60%objective 99% under 250msBudget left60%")
    assert "allowed (1% of rate) 10" in tab.each(".key")


@pytest.mark.tools
def test_a_shadow_claims_only_what_its_model_can_tell(daemon, tab):
    def shadow(name, **gauges):
        metrics = constant(rate=1000, slow=0, **gauges)
        rule = {"slo": {metric: metric for metric in metrics} | {"budget": 0.01}}
        return daemon.workload(name, count=8, mode="shadow", policy=policy(rules=[rule]), metrics=metrics)

    total = daemon.workload("total", count=20, jobs=50, mode="shadow")
    gauged = shadow("gauged", utilization=0.2)
    daemon.start(workloads := {"total": total, "gauged": gauged, "blind": shadow("blind", in_flight=5)})
    tab.open(url(daemon, name="total"))
    tab.shows(".notice", "Its cost cannot be told, since these are read from the real fleet: jobs.")
    gauged["policy"]["max"] = 4
    daemon.reload(workloads)
    wait_until(lambda: daemon.decision("gauged")["replicas"] == 4)
    gauged["policy"]["max"] = 30
    daemon.reload(workloads)
    tab.open(url(daemon, name="gauged"))
    tab.shows(".notice", "where 8 ran. If a replica bears no more than it has so far, that is up to ")
    tab.open(url(daemon, name="blind"))
    tab.shows(".notice", "Its cost cannot be told")


@pytest.mark.tools
def test_what_only_a_cluster_or_a_fault_brings_about_is_said(daemon, site, tab):
    """The site gives the daemon's own answers, with a field changed."""
    daemon.start({"w": daemon.workload("w")})
    wait_until(lambda: daemon.decision("w"))
    site.pages |= {"/": daemon.get("/"), "/daemon": daemon.get("/daemon"), "/workload": daemon.get("/workload?name=w")}
    site.pages["/changes"] = lambda request: request.answer("the log is damaged", 503)
    tab.open(site.url("/#name=w"))
    tab.shows("#changes", "They could not be read: the log is damaged")
    site.pages["/changes"] = daemon.get("/changes?name=w")
    tab.click("#changes button")
    tab.shows("#changes", "None is on record")

    fleet = json.loads(daemon.get("/fleet"))
    site.pages["/fleet"] = json.dumps(fleet | {"unix_ms": fleet["unix_ms"] + 120_000})
    tab.click("#home")
    tab.shows("#rows .tag", "not deciding")

    leadership = {"role": "standby", "leader": "trimtab-7d9c-x2k4p", "problem": None}
    site.pages["/fleet"] = json.dumps(fleet | {"leadership": leadership, "workloads": []})
    tab.shows("#notices", "This replica is a standby. The leader is trimtab-7d9c-x2k4p")
    assert tab.each("table") == []
