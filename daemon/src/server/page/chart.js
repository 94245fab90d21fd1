// Charts. Lines are drawn in a box of 100 by 100 that is stretched, so no size is ever measured.

const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 14400, 21600, 43200, 86400];
const stretched = (...paths) => drawn("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none"}, ...paths);

// `spans` has where each value begins and ends. A missing value, or a gap between spans, breaks the line.
function paths(kind, spans, heights, {isStepped, hasArea, hasLine = true, floor = 100}) {
  const runs = [];
  heights.forEach((height, at) => {
    if (height === null) return;
    const [from, to] = spans[at];
    if ((heights[at - 1] ?? null) === null || spans[at - 1][1] < from) runs.push([]);
    runs.at(-1).push([from, height], [isStepped ? to : from, height]);
  });
  const line = run => `M${run.map(point => point.map(value => +value.toFixed(2))).join(" ")}`;
  const area = run => line([[run[0][0], floor], ...run, [run.at(-1)[0], floor]]);
  return [hasArea && drawn("path", {class: `area ${kind}`, d: runs.map(area).join("")}), hasLine && drawn("path", {class: kind, d: runs.map(line).join("")})];
}

function sparkline(counts) {
  const peak = Math.max(1, ...counts);
  const spans = counts.map((_, at) => [100 * at / counts.length, 100 * (at + 1) / counts.length]);
  return stretched(...paths("desired", spans, counts.map(count => count === null ? null : 100 - 95 * count / peak), {isStepped: true, hasArea: true}));
}

// Round values that cover both.
function valueTicks(low, high, isWhole) {
  const rough = (high - low || 1) / 4, power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(isWhole ? 1 : 0, power * [1, 2, 5, 10].find(factor => factor * power >= rough));
  const first = Math.floor(low / step), last = Math.max(first + 1, Math.ceil(high / step));
  return Array.from({length: last - first + 1}, (_, at) => (first + at) * step);
}

// Round times on the reader's clock, each with its label.
function timeTicks(from, to, most) {
  const seconds = (to - from) / 1000 / most, ticks = [];
  const step = 1000 * (TICKS_S.find(step => step >= seconds) ?? 86400 * Math.ceil(seconds / 86400));
  for (let wall = Math.ceil((from + offsetMs(from)) / step) * step; wall <= to + offsetMs(to); wall += step) {
    const ms = wall - offsetMs(wall - offsetMs(from));
    ticks.push([ms, wall % 86400000 ? clock(ms, step < 60000) : date(ms)]);
  }
  return ticks;
}

// `period` has `from`, `to`, and the `spans` of time that the values cover. A level is a target or a bound, which may
// hold only `since` some time. Gives the figure, and a function that makes it show the values at a time.
function chart(period, {title, lines, levels = [], bands = [], isCount}, mostTicks) {
  const values = lines.flatMap(line => line.values).filter(Number.isFinite), peak = Math.max(0, ...values);
  // A far level would flatten the lines, so it is only in the legend.
  const near = levels.filter(({value}) => value >= 0 && value <= Math.max(2.5 * peak, isCount ? 4 : 0));
  const ticks = valueTicks(Math.min(0, ...values), Math.max(peak, ...near.map(({value}) => value)), isCount);
  const x = ms => Math.min(100, Math.max(0, 100 * (ms - period.from) / (period.to - period.from)));
  const y = value => value === null ? null : 100 * (ticks.at(-1) - value) / (ticks.at(-1) - ticks[0]);
  const spans = period.spans.map(span => span.map(x)), isStepped = isCount || period.isPeaks;
  const shaded = bands.filter(([from, to]) => x(to) > x(from));
  const pointer = drawn("line", {class: "pointer", y2: "100%"});
  const plot = drawn("svg", {class: "plot", role: "img", "aria-label": `${title}, with a peak of ${number(peak)}`},
    ticks.flatMap(tick => [
      drawn("line", {x2: "100%", y1: `${y(tick)}%`, y2: `${y(tick)}%`}),
      drawn("text", {class: "value", x: -7, y: `${y(tick)}%`, dy: 4, "text-anchor": "end"}, number(tick, COMPACT))]),
    timeTicks(period.from, period.to, mostTicks).flatMap(([ms, label]) => [
      drawn("line", {x1: `${x(ms)}%`, x2: `${x(ms)}%`, y2: "100%"}),
      drawn("text", {class: "time", x: `${x(ms)}%`, y: "100%", dy: 17, "text-anchor": "middle"}, label)]),
    stretched(
      shaded.map(([from, to]) => drawn("rect", {class: "held", x: x(from), width: x(to) - x(from), height: 100})),
      lines.toReversed().flatMap(line => paths(line.kind, spans, line.values.map(y), {...line, isStepped, floor: y(0)})),
      near.map(({kind, value, since = period.from}) => drawn("path", {class: kind, d: `M${Math.min(94, x(since))} ${y(value)}H100`}))),
    pointer);
  const key = (kind, text) => element("span", `key ${kind}`, text);
  const keys = lines.map(({kind}) => key(kind)), when = element("time", "faint");
  const caption = element("figcaption", "", element("h2", "", when, title), keys,
    levels.map(({kind, name, value}) => key(kind, `${name} ${number(value)}`)), shaded.length && key("held", "held"));
  function point(ms) {
    const at = ms === null ? spans.length - 1 : period.spans.findIndex(([from, to]) => from <= ms && ms <= to);
    lines.forEach(({name, values}, line) => keys[line].textContent = `${name} ${number(values[at])}`.trim());
    const [from, to] = period.spans[at] ?? [ms, ms];
    when.textContent = period.isPeaks && at >= 0 ? `peak of ${clock(from)}–${clock(to)}` : clock(from, true);
    filled(pointer, {x1: `${x(ms)}%`, x2: `${x(ms)}%`, visibility: ms === null ? "hidden" : "visible"}, []);
  }
  return {figure: element("figure", "card", caption, plot), point};
}
