//! `objective` and `traffic`: the policy that they give, what is refused, and whose series are read.

use std::time::Duration;

use trimtab_config::spec::traffic::{CONVENTIONS, Subject, Term, Values};
use trimtab_config::spec::{self, Autoscaler, File, Findings, Workload};

const CHECKOUT: &str = "\
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: checkout}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  objective: {latency: 250ms, target: 99%}
  traffic: {prometheus: {convention: istio}}
  policy: {max: 40}
";

const FILE: &str = "\
workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {scrape: {url: 'http://127.0.0.1:8080/metrics', histogram: http_seconds}}
    policy: {max: 8}
    target: {processes: {command: [./server], first_port: 9000}}
";

fn edited(text: &str, edits: &[(&str, &str)]) -> Vec<trimtab_config::Node> {
    spec::documents(edits.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to)).as_bytes()).unwrap()
}

fn autoscaler(edits: &[(&str, &str)]) -> Result<Workload, String> {
    Autoscaler::read(&edited(CHECKOUT, edits)[0]).map(|read| read.workload).map_err(|error| error.to_string())
}

fn file(edits: &[(&str, &str)], policy_file: &[u8]) -> Result<Workload, String> {
    let read = File::workloads(&edited(FILE, edits)[0], &|_| Ok(policy_file.to_vec()));
    read.map(|(_, mut all)| all.remove(0).1).map_err(|error| error.to_string())
}

fn subject(name: &str, is_confined: bool) -> Subject {
    Subject { namespace: "shop".into(), kind: "Deployment".into(), name: name.into(), is_confined }
}

#[track_caller]
fn assert_policy(workload: &Workload, top: &str, rule: &str) {
    let rule = format!("slo: {{rate: rate, slow: slow, in_flight: in_flight, served: served, {rule}}}");
    assert_eq!(workload.policy, trimtab_config::read(format!("{{{top}, rules: [{rule}]}}").as_bytes()).unwrap());
}

#[test]
fn an_objective_is_the_policy_that_one_would_write_for_what_is_found() {
    let (workload, top) = (autoscaler(&[]).unwrap(), "max: 40, adopt_startup: true");
    assert_policy(&workload, top, "utilization: cpu, budget: 0.01, lag: 15s, averaged: 1m");
    let findings = Findings { timing: Some([60, 240].map(Duration::from_secs).into()), has_cpu: false };
    let adapted = workload.adapted(findings).unwrap();
    assert_policy(&adapted, top, "budget: 0.01, lag: 1m, averaged: 4m");
    assert!(adapted.shown_metrics().eq(["in_flight", "rate", "served", "slow"]) && adapted.adapted(findings).is_none());

    let stated = [("max: 40", "max: 40, startup: 5m, averaged: 2m"), ("istio", "vllm"), ("99%", "0.999")];
    let workload = autoscaler(&stated).unwrap();
    assert_policy(&workload, "max: 40, startup: 5m, averaged: 2m", "budget: 0.001, lag: 15s");
    assert_eq!(workload.objective.unwrap().to_string(), "99.9% under 250ms");
}

#[test]
fn a_policy_in_a_file_takes_an_objective_and_a_metric_named_cpu_is_its_utilization() {
    let edits = [("{max: 8}", "web.yaml\n    metrics: {cpu: {command: [./load]}}")];
    assert_policy(&file(&edits, b"max: 8").unwrap(), "max: 8, adopt_startup: true", "utilization: cpu, budget: 0.01");
    let refusal = file(&edits, b"max: 8\nmni: 1").unwrap_err();
    assert_eq!(refusal, "workloads.web.policy: web.yaml: line 2: mni: unknown key; did you mean min?");
    assert!(file(&edits, b"TRIM").unwrap_err().contains("a stored policy cannot take an objective"));
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    for (from, to, refusal) in [
        ("250ms", "250", "line 6: spec.objective.latency: needs a unit"),
        ("250ms", "'0.25'", "line 6: spec.objective.latency: needs a unit"),
        ("99%", "99", "line 6: spec.objective.target: must be the share"),
        ("99%", "1%", "line 6: spec.objective.target: must be the share"),
        ("99%", "100%", "line 6: spec.objective.target: must be the share"),
        ("  traffic: {prometheus: {convention: istio}}\n", "", "spec.traffic: is required with an objective"),
        ("istio", "isto", "line 7: spec.traffic.prometheus.convention: unknown convention; did you mean istio?"),
        ("convention: istio", "histogram: took", "line 7: spec.traffic.prometheus.unit: is required"),
        ("convention: istio", "histogram: 'rate(a_seconds[1m])'", "histogram: must be like name"),
        ("convention: istio", "histogram: 'a_seconds{le=\"1\"}'", "histogram: must not test le"),
        ("istio", "istio, histogram: a_seconds", "histogram: cannot go with a convention"),
        ("istio", "istio, ignore: {path: '('}", "spec.traffic.prometheus.ignore: path:"),
        ("istio", "istio, labels: {__name__: up}", "labels.__name__: is not a label"),
        ("istio", "istio, url: 'http://elsewhere'", "spec.traffic.prometheus.url: unknown key"),
    ] {
        let said = autoscaler(&[(from, to)]).unwrap_err();
        assert!(said.contains(refusal), "{said}");
    }
}

#[test]
fn zero_is_refused_where_the_metrics_go_with_the_replicas() {
    let may_idle = |traffic: &str, more: &str| {
        let policy = format!("min: 0, max: 40{more}}}");
        autoscaler(&[("prometheus: {convention: istio}", traffic), ("max: 40}", &policy)]).is_ok()
    };
    let names = CONVENTIONS.keys().filter(|name| may_idle(&format!("prometheus: {{convention: '{name}'}}"), ""));
    assert!(names.eq(["caddy", "envoy", "ingress-nginx", "istio"]));
    assert!(!may_idle("scrape: {port: 80, convention: envoy}", "") && !may_idle("prometheus: {histogram: a_ms}", ""));
    assert!(may_idle("prometheus: {histogram: a_ms, from_proxy: true}", ""));
    let queue = ", rules: [total: {metric: jobs, per_replica: 1}]}\n  metrics: {jobs: {external: {name: jobs}}";
    assert!(may_idle("prometheus: {convention: vllm}", queue));

    let with_port = |port| file(&[("8080", port), ("max: 8", "min: 0, max: 8")], b"").is_ok();
    assert_eq!(["8080", "9000", "{port}"].map(with_port), [true, false, false]);
}

#[test]
fn pods_are_told_from_those_of_a_workload_with_a_longer_name() {
    let is_pod_of = |name: &str, pod: &str| {
        let pattern = serde_json::Value::from(subject(name, true).pods());
        spec::Selector::parse(&format!("a{{pod=~{pattern}}}")).unwrap().matches("a", |_| pod) == Some(true)
    };
    let pods = ["web-6d4cf56db6-x2k4p", "web-agent-x2k4p", "web-migrate-x2k4p", "web-v2-6d4cf56db6-x2k4p", "web-0"];
    assert_eq!(pods.map(|pod| is_pod_of("web", pod)), [true, false, false, false, false]);
    let custom = Subject { kind: "LeaderWorkerSet".into(), ..subject("web", true) }.pods();
    let custom = spec::Selector::parse(&format!("a{{pod=~{custom:?}}}")).unwrap();
    assert_eq!(pods.map(|pod| custom.matches("a", |_| pod) == Some(true)), [true, false, false, false, true]);
    for length in 40..=63 {
        let name = "w".repeat(length);
        let pod = format!("{:.58}x2k4p", format!("{name}-6d4cf56db6-"));
        assert!(is_pod_of(&name, &pod), "{pod}");
    }
}

#[test]
fn every_convention_is_confined_to_the_namespace_whatever_labels_are_given() {
    for (name, convention) in CONVENTIONS.iter().filter(|(name, _)| !name.is_empty()) {
        let places = convention.views.iter().flat_map(|view| &view.places);
        for label in places.flat_map(|place| place.keys()).map(String::as_str).chain(["cluster"]) {
            let workload = autoscaler(&[("istio", &format!("{name}, labels: {{{label}: elsewhere}}"))]).unwrap();
            let scopes = workload.traffic.unwrap().scopes(convention, Some(&subject("web", true)));
            assert!(scopes.is_ok() || label != "cluster");
            for (_, selector) in scopes.into_iter().flatten().flat_map(|scope| scope.filters().unwrap().selectors) {
                assert!(selector.text.contains("shop"), "{}", selector.text);
            }
        }
    }
}

#[test]
fn a_clusters_label_does_not_widen_a_histogram_to_the_whole_namespace() {
    let widest = |labels: &str| {
        let traffic =
            autoscaler(&[("convention: istio", &format!("histogram: a_ms, labels: {labels}"))]).unwrap().traffic;
        let traffic = traffic.unwrap();
        let scopes = traffic.scopes(traffic.convention.as_ref().unwrap(), Some(&subject("web", true))).unwrap();
        scopes.last().unwrap().filters().unwrap().selectors[0].1.text.clone()
    };
    assert_eq!(widest("{cluster: eu}"), r#"a_ms_count{namespace="shop",service="web",cluster="eu"}"#);
    assert_eq!(widest("{app: web}"), r#"a_ms_count{namespace="shop",app="web"}"#);
}

#[test]
fn any_namespace_may_use_a_server_for_traffic_and_only_a_named_one_for_its_own_queries() {
    let servers = "prometheus: {default: {url: main, namespaces: [shop]}, billing: {url: own, namespaces: [billing]}}";
    let (_, operator) = File::operator(&edited(servers, &[])[0]).unwrap();
    let chosen = |name, namespace| {
        let (http, is_confined) = operator.server_for_traffic(name, namespace).unwrap();
        (http.url.as_str(), is_confined, operator.server(name, namespace).is_ok())
    };
    assert_eq!([chosen(None, "shop"), chosen(None, "mail")], [("main", false, true), ("main", true, false)]);
    let of_billing = [chosen(Some("billing"), "billing"), chosen(Some("billing"), "mail")];
    assert_eq!(of_billing, [("own", false, true), ("own", true, false)]);
}

#[test]
fn only_a_backlog_that_grows_beyond_the_noise_adds_to_what_the_histogram_shows() {
    let workload = autoscaler(&[("istio", "caddy")]).unwrap().traffic.unwrap();
    let scope = workload.scopes(&CONVENTIONS["caddy"], None).unwrap().remove(0);
    let measured = |before, now| {
        let terms =
            [(Term::Requests, 100.0), (Term::InTime, 99.0), (Term::WaitingBefore, before), (Term::InFlight, now)];
        let measured = scope.measure(&Values::from(terms), Some(0.25), 10.0);
        (measured.rate.unwrap(), measured.slow.unwrap())
    };
    // Noise, streams that stay open, a backlog that drains, and one that grows.
    assert_eq!([measured(2.0, 20.0), measured(900.0, 910.0), measured(900.0, 100.0)], [(100.0, 1.0); 3]);
    assert_eq!(measured(20.0, 420.0), (140.0, 41.0));
}
