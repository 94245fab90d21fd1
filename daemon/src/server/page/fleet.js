// The table of every workload.

const GROUPS = [
  [null, "All", () => true],
  ["trouble", "In trouble", ({found}) => found.length],
  ["held", "Held", ({workload}) => workload.hold],
  ["shadow", "In shadow", ({workload}) => workload.mode === "shadow"],
];
const BY_NAME = new Intl.Collator("en", {numeric: true});
// By name, with what each was made from, so that only those that have changed are made again.
let rows = new Map();

function entry(workload, now) {
  const found = troubles(workload, now), words = states(workload, found);
  const rank = found[0]?.rank ?? (words.some(([, kind]) => kind === "held") ? 3 : 4);
  const {name, hold, ready, decision, objective, trend} = workload;
  const cells = {
    name, words, trend: trend.desired, href: address({name}), span: trend.desired.length ? duration(trend.seconds) : "",
    reason: words.some(([word]) => word === decision?.reason) ? "" : decision?.reason,
    note: found[0]?.text ?? (hold && heldUntil(hold)),
    counts: `${ready ?? "–"} / ${decision?.desired ?? "–"}`, left: objective?.budget_left ?? null,
  };
  const text = [name, ...words.map(([word]) => word), decision?.reason, ...found.map(({text}) => text)].join(" ").toLowerCase();
  return {workload, found, rank, cells, text};
}

function row({name, href, words, reason, note, counts, left, trend, span}) {
  return element("tr", "",
    element("td", "", element("a", {href, title: name}, name)),
    element("td", "", tags(words), reason && element("small", "faint", reason), note && element("p", {class: "faint", title: note}, note)),
    element("td", {class: "figure", "data-unit": "ready"}, counts),
    element("td", {class: "figure", "data-unit": left !== null && left >= 0 && "left"}, left !== null && budget(left)),
    element("td", "trend", span && [sparkline(trend), element("small", "faint", span)]));
}

function showFleet({workloads, unix_ms, leadership}) {
  const entries = workloads.map(workload => entry(workload, unix_ms));
  const group = GROUPS.find(([key]) => key === chosen("only")) ?? GROUPS[0];
  const wanted = (chosen("filter") ?? "").toLowerCase().split(/\s+/);
  const shown = entries.filter(group[2]).filter(({text}) => wanted.every(word => text.includes(word)));
  shown.sort((a, b) => a.rank - b.rank || BY_NAME.compare(a.cells.name, b.cells.name));

  const earlier = rows, selection = getSelection(), body = byId("rows");
  rows = new Map(entries.map(({cells: {name}}) => [name, earlier.get(name)]));
  const nodes = shown.map(({cells}) => {
    const source = JSON.stringify(cells), kept = rows.get(cells.name);
    const isSelected = () => !selection.isCollapsed && selection.containsNode(kept.node, true);
    if (!kept || (kept.source !== source && !isSelected())) rows.set(cells.name, {source, node: row(cells)});
    return rows.get(cells.name).node;
  });
  const [staying, focus] = [new Set(nodes), body.contains(document.activeElement) && document.activeElement.title];
  [...body.children].filter(node => !staying.has(node)).forEach(node => node.remove());
  nodes.reduce((next, node) => node === next ? next.nextSibling : (body.insertBefore(node, next), next), body.firstChild);
  if (focus) rows.get(focus)?.node.querySelector("a").focus({preventScroll: true});

  const counted = GROUPS.map(each => [each, entries.filter(each[2]).length]).filter(([each, count]) => count || each === group);
  show("groups", counted.map(([[only, label], count]) =>
    choice({only}, only === group[0], `${label} `, element("strong", only === "trouble" && count ? "bad" : "", number(count)))));
  byId("none").textContent = shown.length ? "" : entries.length ? "No workload matches." : "There are no workloads.";
  byId("fleet").hidden = !entries.length && Boolean(leadership) && leadership.role !== "leader";
}
