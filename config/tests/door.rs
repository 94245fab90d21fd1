//! `traffic.listen` and proxies: what they add to a policy, and what is refused.

use std::time::Duration;

use trimtab_config::spec::{self, File, Target, Workload};

const FILE: &str = "\
workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {listen: '127.0.0.1:8080'}
    policy: {min: 0, max: 8}
    target: {processes: {command: [./server, --port, '{port}']}}
";
const NO_OBJECTIVE: (&str, &str) = ("    objective: {latency: 250ms, target: 99%}\n", "");

fn all(text: &str, policy_file: &str) -> Result<Vec<Workload>, String> {
    let document = &spec::documents(text.as_bytes()).unwrap()[0];
    let read = File::workloads(document, &|_| Ok(policy_file.into()));
    read.map(|(_, all)| all.into_iter().map(|(_, it)| it).collect()).map_err(|error| document.locate(error).to_string())
}

fn file(edits: &[(&str, &str)], policy_file: &str) -> Result<Workload, String> {
    all(&edits.iter().fold(FILE.to_owned(), |text, (from, to)| text.replace(from, to)), policy_file)
        .map(|mut all| all.remove(0))
}

#[test]
fn a_door_decides_often_and_holds_for_as_long_as_a_wake_may_take() {
    let with = |keys| file(&[("max: 8", &format!("max: 8, {keys}"))], "").unwrap();
    assert_eq!([with("name: a"), with("interval: 9s")].map(|it| it.interval.as_secs()), [2, 9]);
    let waits =
        ["startup: 3s", "startup: 5m", "idle: {wake_budget: 9s}"].map(|keys| with(keys).door().unwrap().max_wait);
    assert_eq!(waits, [60, 600, 9].map(|seconds| Some(Duration::from_secs(seconds))));
}

#[test]
fn a_policy_that_can_sleep_through_a_request_gets_a_rule_that_sees_it_and_no_other_change() {
    const AUTO: &str = "auto: {rate: rate, capacity: 9, max_wait: 1s, loss: 0.01}";
    const WAKE: &str = "total: {metric: in_flight, per_replica: 1000000, limit: 1000000}";
    const BY_RATE: &str = "total: {metric: rate, per_replica: 5}";
    const BY_LOAD: &str = "total: {metric: in_flight, per_replica: 5}";
    for (min, rule, more, rules) in [
        (0, BY_RATE, "", format!("{BY_RATE}, {WAKE}")),
        (0, AUTO, "down: {window: 0s},", format!("{AUTO}, {WAKE}")),
        (1, BY_RATE, "", BY_RATE.into()),
        (0, BY_LOAD, "", BY_LOAD.into()),
    ] {
        let written = format!("{{min: {min}, max: 8, rules: [{rule}]}}");
        let expected = format!("{{min: {min}, max: 8, interval: 2s, {more} rules: [{rules}]}}");
        for (policy, content) in [(&*written, ""), ("policy.yaml", &written)] {
            let workload = file(&[NO_OBJECTIVE, ("{min: 0, max: 8}", policy)], content).unwrap();
            assert_eq!(workload.policy, trimtab_config::read(expected.as_bytes()).unwrap());
        }
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let processes = "{processes: {command: [./server, --port, '{port}']}}";
    for (from, to, said) in [
        (processes, "{publish: {}}", "line 4: workloads.web.traffic.listen: needs a processes target"),
        ("'127.0.0.1:8080'", "{address: a, concurrency: 0}", "traffic.listen.concurrency: must be at least 1"),
        ("'127.0.0.1:8080'", "{address: a, trusted: [lan]}", "traffic.listen.trusted: must be addresses"),
        ("'127.0.0.1:8080'", "{address: a, max_hold: 9}", "max_held"),
        ("'127.0.0.1:8080'", "8080", "such as 127.0.0.1:8080"),
        ("max: 8", "max: many", "line 5: workloads.web.policy.max: expected a number"),
    ] {
        let error = file(&[(from, to)], "").unwrap_err();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn spare_workers_keep_off_another_workload_s_ports_and_below_the_last() {
    let workload = |first| {
        let policy = "{max: 4, rules: [total: {metric: rate, per_replica: 5}]}";
        format!(
            "  w{first}: {{policy: {policy}, traffic: {{listen: a}}, target: {{processes: {{command: [a], first_port: {first}}}}}}}\n"
        )
    };
    let workloads = all(&format!("workloads:\n{}", [10000, 10004, 10009, 65530].map(workload).concat()), "").unwrap();
    let spare = |it: &Workload| if let Target::Processes(own) = &it.target { own.room.spare } else { unreachable!() };
    assert_eq!(workloads.iter().map(spare).collect::<Vec<_>>(), [0, 1, 6, 2]);
}

const LISTEN: &str = "listen: '127.0.0.1:8080'";
const PROCESSES: &str = "processes: {command: [./server, --port, '{port}']}";
const COMMAND: &str = "command: {get: [./get], set: [./set]}";

#[test]
fn proxies_get_a_door_s_policy_however_they_are_written_and_its_interval_only_with_workers() {
    let (door, forms) = (file(&[], "").unwrap(), ["http://a/t", "[http://a/t, http://a/t]", "{url: [http://a/t]}"]);
    for form in forms {
        let workload = file(&[(LISTEN, &format!("proxies: {form}"))], "").unwrap();
        assert_eq!((workload.proxies().unwrap().urls.len(), &workload.policy), (1, &door.policy), "{form}");
    }
    let workload = file(&[(LISTEN, "proxies: [http://a/t]"), (PROCESSES, COMMAND)], "").unwrap();
    assert_eq!((workload.interval.as_secs(), workload.sheds()), (15, true));
}

#[test]
fn proxies_that_could_not_work_are_refused() {
    const HAPROXY: &str = "haproxy: {url: http://a/stats, backend: app}";
    let by_rate = ("max: 8}", "max: 8, rules: [{total: {metric: rate, per_replica: 5}}]}");
    let (port, agent) = ("'{port}']", "backend: app");
    let cases: [(&[(&str, &str)], &str); 9] = [
        (&[(LISTEN, "proxies: []")], "traffic.proxies.url: must be one URL, or a list"),
        (&[(LISTEN, "proxies: 7")], "a list of URLs"),
        (&[(LISTEN, "proxies: ['http://a:{port}']")], "has no {port}"),
        (&[(LISTEN, "proxies: {url: http://a, max_held: 0}")], "max_held: must be at least 1"),
        (&[(LISTEN, "proxies: [http://a]"), ("max: 8", "max: 1001")], "policy.max: can be at most 1000"),
        (&[(LISTEN, HAPROXY)], "an objective needs metrics.slow"),
        (&[(LISTEN, HAPROXY), NO_OBJECTIVE, by_rate], "first_port: is required behind HAProxy"),
        (&[(LISTEN, HAPROXY), NO_OBJECTIVE, by_rate, (port, "a], first_port: 9000")], "agent: is required"),
        (
            &[(LISTEN, HAPROXY), NO_OBJECTIVE, by_rate, (PROCESSES, COMMAND), (agent, "backend: b, agent: c")],
            "agent: needs",
        ),
    ];
    for (edits, problem) in cases {
        let refusal = file(edits, "").unwrap_err();
        assert!(refusal.contains(problem), "{refusal}");
    }
}
