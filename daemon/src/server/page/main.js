// Asks the daemon, and shows what the address names.

// The latest answers. `changes` has the workload's `name`, the `cause` of the latest request, and a `list` or an `error`.
let daemon = null, fleet = null, opened = null, changes = {};
let isAnswering = true, latest = 0;

async function get(route, name, patienceMs = 15000) {
  const response = await fetch(name ? `${route}?${new URLSearchParams({name})}` : route, {signal: AbortSignal.timeout(patienceMs)});
  if (response.status === 404 && name) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// The daemon may replay a log for these, so it is asked only when there can be a new one, and once at a time.
async function fetchChanges() {
  const {name, requested, hold, decision, history} = opened.workload;
  const cause = JSON.stringify([requested, hold, decision?.desired, decision?.reason === "held", changedAt(history, decision?.unix_ms)]);
  const own = changes;
  if (own.isAsking || own.cause === cause) return;
  Object.assign(own, {cause, isAsking: true});
  const outcome = await get("changes", name, 60000).then(answer => ({list: answer?.changes ?? [], error: null}), error => ({error: error.message}));
  Object.assign(own, outcome, {isAsking: false});
  if (own === changes) draw();
}

function showDaemon() {
  const {version, unix_ms, leadership, reload_failed} = daemon ?? {};
  byId("about").textContent = [version, leadership?.role].filter(Boolean).join(" · ");
  document.body.classList.toggle("unanswered", !isAnswering);
  show("notices",
    !isAnswering && notice("bad", `The daemon does not answer.${daemon ? ` This is how things were at ${moment(unix_ms)}.` : ""}`),
    leadership?.problem && notice("bad", `This replica scales nothing: ${leadership.problem}`),
    leadership?.role === "standby" && notice("desired", "This replica is a standby. The leader is ", element("strong", "", leadership.leader), ", whose page has the workloads."),
    reload_failed && notice("bad", "The latest reload was refused, so the earlier configuration is running."));
}

function draw() {
  const name = chosen("name");
  document.title = name ? `${name} · trimtabd` : "trimtabd";
  byId("home").href = address({name: null, range: null, only: null, filter: null});
  showDaemon();
  if (name) byId("fleet").hidden = true;
  else if (fleet) showFleet(fleet);
  if (name && opened?.name === name) showWorkload(name, opened.workload, changes, daemon.unix_ms);
  else byId("workload").hidden = true;
}

async function refresh() {
  const turn = ++latest, name = chosen("name");
  const answers = await Promise.all(name ? [get("daemon"), get("workload", name)] : [get("fleet")]).catch(() => null);
  if (turn !== latest) return;
  isAnswering = answers !== null;
  if (answers) {
    daemon = answers[0];
    if (name) opened = {name, workload: answers[1]};
    else fleet = daemon;
    if (name && opened.workload) fetchChanges();
  }
  // A tab that nobody sees costs the daemon nothing.
  setTimeout(() => turn === latest && !document.hidden && refresh(), !name && fleet?.workloads.length > 100 ? 10000 : 2000);
  draw();
}

function follow() {
  const hasMoved = changes.name !== chosen("name");
  if (hasMoved) [changes, opened, pointed] = [{name: chosen("name")}, null, null];
  byId("filter").value = chosen("filter") ?? "";
  byId("zone").value = isUtc() ? "utc" : "";
  getSelection().empty();
  draw();
  if (hasMoved) refresh();
}

byId("zone").append(new Option(LOCAL_ZONE === "UTC" ? "local time (UTC)" : LOCAL_ZONE, ""), new Option("UTC", "utc"));
byId("zone").addEventListener("change", ({target}) => location.replace(address({zone: target.value})));
byId("filter").addEventListener("input", ({target}) => {
  history.replaceState(null, "", address({filter: target.value}));
  draw();
});
byId("charts").addEventListener("pointermove", ({target, clientX}) => {
  const box = target.closest("figure")?.querySelector(".plot").getBoundingClientRect();
  point(box && (clientX - box.left) / box.width);
});
byId("charts").addEventListener("pointerleave", () => point(null));
byId("changes").addEventListener("click", ({target}) => {
  if (!target.matches("button")) return;
  changes.cause = null;
  fetchChanges();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", follow);
follow();
