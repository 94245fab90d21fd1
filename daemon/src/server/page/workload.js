// One workload: how it is now, its charts and its changes.

let charts = [];
// How far across the charts the pointer is, from 0 to 1, and the period that they show.
let pointed = null, period = null;

function shadowCost(shadow) {
  const {seconds, replica_seconds, most_replica_seconds, real_replica_seconds, offered, lost, unmodelled, saturated_seconds} = shadow;
  if (unmodelled.length)
    return `In shadow, so it scales nothing. Its cost cannot be told, since these are read from the real fleet: ${unmodelled.join(", ")}.`;
  const loss = offered ? ` It would have lost ${number(100 * lost / offered)}% of the work.` : "";
  const full = saturated_seconds ? ` The real fleet was full for ${duration(saturated_seconds)}, which hid demand.` : "";
  const isDoubtful = !saturated_seconds && most_replica_seconds - replica_seconds >= 0.1 * seconds;
  const most = isDoubtful ? ` If a replica bears no more than it has so far, that is up to ${number(most_replica_seconds / seconds)}.` : "";
  const cost = ` Over ${duration(seconds)} the policy would have run ${saturated_seconds ? "at least " : ""}` +
    `${number(replica_seconds / seconds)} replicas on average, where ${number(real_replica_seconds / seconds)} ran.${most}${loss}${full}`;
  return `In shadow, so it scales nothing.${seconds ? cost : ""}`;
}

function tiles({mode, min, max, interval_ms, requested, ready, stopping, decision, objective, front_door, proxies}) {
  const tile = (label, figure, ...notes) =>
    element("div", "card", element("small", "faint", label), element("strong", "", figure), element("small", "faint", notes.filter(Boolean).join("; ")));
  const door = front_door ?? proxies, isCounted = objective && objective.achieved !== null;
  // Two digits more than the target has.
  const digits = objective && Math.max(0, Math.ceil(-Math.log10(100 * (1 - objective.target)) - 1e-6)) + 2;
  return element("div", "tiles",
    tile(mode === "shadow" ? "Desired in shadow" : "Desired", `${decision?.desired ?? "–"}`, interval_ms && `min ${min}, max ${max}`),
    tile("Ready", `${ready ?? "–"}`, requested !== null && `of ${requested} requested`, stopping && `${stopping} stopping`),
    objective && tile("Achieved", isCounted ? percent(objective.achieved, digits) : "–", `objective ${objective.stated}`, objective.note),
    objective && tile(objective.budget_left < 0 ? "Budget" : "Budget left", isCounted ? budget(objective.budget_left) : "–",
      isCounted ? "over about a week" : "no requests counted yet"),
    door && tile("Requests waiting", number(door.held), `${number(door.refused)} refused`,
      proxies && `${proxies.each.filter(({answers}) => answers).length} of ${proxies.each.length} proxies answer`),
    door && mode !== "shadow" && decision?.admit < 1 && tile("Load to admit", element("span", "bad", percent(decision.admit, 0)), "until capacity arrives"));
}

function explained(explanation) {
  const [first, ...others] = explanation.trimEnd().split("\n");
  return [element("p", "", first), others.length && element("pre", "", others.map(line => line.replace(/^ {2}/, "")).join("\n"))];
}

// A turn's values last until the next, unless that is so late that the daemon cannot have been deciding.
function recentPeriod({history: {unix_ms: times}, interval_ms}) {
  const steps = times.slice(1).map((ms, at) => ms - times[at]).sort((a, b) => a - b);
  const longest = 4 * Math.max(interval_ms, steps[steps.length >> 1] ?? 0, 1000);
  const spans = times.map((ms, at) => [ms, times[at + 1] >= ms && times[at + 1] - ms <= longest ? times[at + 1] : ms]);
  return {from: Math.min(...times, times.at(-1) - 5000), to: Math.max(...times), spans};
}

function dayPeriod({day: {unix_ms: times}}) {
  const length = times[1] - times[0];
  return {from: times[0], to: times.at(-1) + length, spans: times.map(ms => [ms, ms + length]), isPeaks: true};
}

// When the desired count last changed, as far as `history` or `day` shows.
const changedAt = ({unix_ms, desired}, until = Infinity) =>
  unix_ms.findLast((ms, at) => ms <= until && at > 0 && desired[at] !== desired[at - 1]);

function replicasChart({min, max, mode, hold}, series, changes, now) {
  const bands = changes.map(({reason, unix_ms}, at) => reason === "held" && [unix_ms, changes[at + 1]?.unix_ms ?? (hold ? now : unix_ms)]);
  const lines = [
    {kind: "desired", name: mode === "shadow" ? "desired in shadow" : "desired", values: series.desired},
    {kind: "requested", name: "requested", values: series.requested},
    {kind: "ready", name: "ready", values: series.ready, hasArea: true, hasLine: false},
  ];
  const levels = [{kind: "bound", name: "min", value: min}, {kind: "bound", name: "max", value: max}];
  return {title: "Replicas", lines: lines.filter(({values}) => values), levels, bands: bands.filter(Boolean), isCount: true};
}

function readingChart({decision, objective}, series, title) {
  const lines = [{kind: "reading", name: "", values: series.readings[title], hasArea: true}];
  if (objective && title === "slow" && series.readings.rate) {
    const allowed = 1 - objective.target;
    lines.push({kind: "target", name: `allowed (${number(100 * allowed)}% of rate)`, values: series.readings.rate.map(rate => rate && rate * allowed)});
  }
  // They are the present count's, and say nothing of the time before it.
  const since = changedAt(series);
  const levels = (decision?.thresholds ?? []).filter(({metric}) => metric === title).flatMap(({grow_above, release_below}) => [
    {kind: "target", name: "grows above", value: grow_above, since}, {kind: "bound", name: "releases below", value: release_below, since}]);
  return {title, lines, levels: levels.filter(({value}) => Number.isFinite(value))};
}

function showCharts(workload, changes, now) {
  const {history, day} = workload, recent = recentPeriod(workload), whole = dayPeriod(workload);
  const columns = [day.ready, day.desired, ...Object.values(day.readings)];
  const began = day.unix_ms.find((_, at) => columns.some(column => column[at] !== null));
  const isDay = (chosen("range") ?? (began < recent.from - 3600000 ? "day" : "recent")) === "day";
  const series = isDay ? day : history;
  period = isDay ? whole : recent;
  const plans = [replicasChart(workload, series, changes, now), ...Object.keys(series.readings).map(name => readingChart(workload, series, name))];
  // Readings go two to a row, so the first chart and an odd last one are wide.
  const mostTicks = at => innerWidth < 500 ? 4 : innerWidth > 800 && (at === 0 || (at % 2 && at === plans.length - 1)) ? 12 : 6;
  charts = history.unix_ms.length ? plans.map((plan, at) => chart(period, plan, mostTicks(at))) : [];
  show("ranges", charts.length && [element("h2", "", "History"),
    element("span", "faint", `${isDay ? "The peak of every ten minutes" : "Every turn"}, in ${zone()}`),
    element("nav", {class: "choices", "aria-label": "Period"},
      choice({range: "recent"}, !isDay, `Last ${duration((recent.to - recent.from) / 1000)}`), choice({range: "day"}, isDay, "Last day"))]);
  byId("charts").replaceChildren(...charts.map(({figure}) => figure));
  point(pointed);
}

function point(share) {
  pointed = share >= 0 && share <= 1 ? share : null;
  charts.forEach(({point}) => point(pointed === null ? null : period.from + pointed * (period.to - period.from)));
}

function change({unix_ms, replicas, desired, reason, readings, explanation}) {
  const step = desired === replicas ? reason === "held" ? "held" : "released" : `${replicas} ${desired > replicas ? "↗" : "↘"} ${desired}`;
  const seen = Object.entries(readings).map(([name, value]) => `${name} ${number(value)}`);
  return element("li", "",
    element("time", {class: "faint", datetime: new Date(unix_ms).toISOString()}, moment(unix_ms)),
    element("strong", reason === "held" || desired === replicas ? "held" : "", step),
    element("div", "", explained(explanation), seen.length && element("pre", "", `read ${seen.join(", ")}`)));
}

function showChanges({list, error}) {
  const note = error ? "" : !list ? "Reading…" : list.length ? `Newest first, in ${zone()}` : "None is on record.";
  show("changes", element("div", "bar", element("h2", "", "Changes"), element("span", "faint", note)),
    error && notice("warn", `They could not be read: ${error} `, element("button", "", "Try again")),
    list?.length && element("ol", "card", list.toReversed().map(change)));
}

// `workload` is null if the daemon has none of that name.
function showWorkload(name, workload, changes, now) {
  const found = workload && troubles(workload, now);
  show("title", element("a", {href: address({name: null, range: null})}, "← All workloads"), element("h1", "", name), workload && tags(states(workload, found)));
  byId("workload").hidden = false;
  if (!workload) {
    ["ranges", "charts", "changes"].forEach(id => show(id));
    return show("present", notice("faint", "This daemon has no workload of that name."));
  }
  const {hold, shadow, decision} = workload;
  show("present",
    found.map(({kind, text}) => text && notice(kind, text)),
    hold && notice("held", `${heldUntil(hold)} (${zone()}), which is in ${duration((hold.until_unix_ms - now) / 1000)}.`),
    shadow && notice("faint", shadowCost(shadow)),
    tiles(workload),
    element("div", "card decision", element("small", "faint", decision ? `Decided at ${moment(decision.unix_ms)}` : "No decision yet"),
      decision && explained(decision.explanation)));
  showCharts(workload, changes.list ?? [], now);
  showChanges(changes);
}
