// Numbers, times and states in words.

const [PRECISE, WHOLE, COMPACT, SCIENTIFIC] = [
  {maximumSignificantDigits: 3}, {maximumFractionDigits: 0},
  {maximumSignificantDigits: 3, notation: "compact"}, {maximumSignificantDigits: 3, notation: "scientific"},
].map(options => new Intl.NumberFormat("en", options));

function number(value, large = WHOLE) {
  if (!Number.isFinite(value)) return "missing";
  const size = Math.abs(value);
  return (size >= 1e15 || (size && size < 1e-4) ? SCIENTIFIC : size < 1000 ? PRECISE : large).format(value);
}

function duration(seconds) {
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit}`;
}

const isUtc = () => chosen("zone") === "utc";
const offsetMs = ms => isUtc() ? 0 : -60000 * new Date(ms).getTimezoneOffset();
const onTheWall = ms => new Date(ms + offsetMs(ms));
const clock = (ms, hasSeconds) => onTheWall(ms).toISOString().slice(-13, hasSeconds ? -5 : -8);
const DATE = new Intl.DateTimeFormat("en", {month: "short", day: "numeric", timeZone: "UTC"});
const date = ms => DATE.format(onTheWall(ms));
const moment = ms => `${date(ms)} ${clock(ms, true)}`;
const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "local time";
const zone = () => isUtc() ? "UTC" : LOCAL_ZONE;

// A share is never rounded up.
const percent = (share, digits) => `${(Math.floor(share * 100 * 10 ** digits + 1e-6) / 10 ** digits).toFixed(digits)}%`;

function budget(left) {
  if (left >= 0) return element("span", left < 0.25 ? "warn" : "", percent(left, 0));
  // So that a budget that is just overspent is not "spent 1 times".
  return element("span", "bad", `spent ${number(Math.max(1.01, 1 - left))} times`);
}

// What is wrong with a workload, worst first. A lower rank comes earlier in the table.
function troubles({problems, conditions, decision, objective, interval_ms}, now) {
  const found = Object.entries(problems).map(([place, text]) => ({rank: 0, kind: "bad", tag: "failing", text: `${place}: ${text}`}));
  const unready = conditions?.find(({type, status}) => type === "Ready" && status === "False");
  if (unready && !found.length) found.push({rank: 0, kind: "bad", tag: "not ready", text: `${unready.reason}: ${unready.message}`});
  if (decision && now - decision.unix_ms > 4 * interval_ms + 60000) {
    found.push({rank: 0, kind: "bad", tag: "not deciding", text: `The latest decision was made at ${moment(decision.unix_ms)}.`});
  }
  found.push(...(decision?.alerts ?? []).map(tag => ({rank: 1, kind: "warn", tag})));
  if (objective?.budget_left < 0) found.push({rank: 2, kind: "warn", tag: "budget spent"});
  return found;
}

// Each is a word and its class.
function states({mode, hold, decision}, found) {
  const all = new Map(found.map(({kind, tag}) => [tag, kind]));
  if (hold) all.set("held", "held");
  if (decision?.state === "paused") all.set("paused", "held");
  if (!all.size) all.set(...!decision ? ["starting", "faint"] : [decision.state === "scaled_to_zero" ? "at zero" : "ok", "good"]);
  if (mode === "shadow") all.set("shadow", "faint");
  return [...all];
}

const tags = words => words.map(([word, kind]) => element("span", `tag ${kind}`, word));
const heldUntil = ({replicas, until_unix_ms}) => `Held${replicas === null ? "" : ` at ${replicas}`} until ${moment(until_unix_ms)}`;
