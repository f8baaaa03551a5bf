// The case explorer. The address holds its whole state, and everything else follows from the address.

const MOST_BADGES = 3;
const controls = Object.fromEntries(["search", "show", "metric", "system", "slice", "sort"].map((id) => [id, byId(id)]));
const list = byId("list");

// A case in one line

function shortName(metric) {
  const last = (name) => name.split("/").at(-1);
  const isClear = metrics.filter(({ name }) => last(name) === last(metric)).length === 1;
  return isClear ? (isByModel(metric) ? "model/" : "") + last(metric) : metric;
}

function moves(item, state) {
  if (item.state && item.state !== "added") return badge("unknown", item.state);
  const urgency = ({ score }) => (score.gain < 0 ? score.gain - 2 : score.missing ? -2 : score.failed ? -1.5 : 0);
  const isPlain = !hasBaseline || state.metric;
  const notable = scoresInView(item, state).filter(({ score, isOwn }) => score.missing || (isOwn && (score.gain || score.failed || isPlain)));
  if (state.show === "better") notable.sort((a, b) => b.score.gain - a.score.gain);
  else notable.sort((a, b) => urgency(a) - urgency(b));
  const badges = notable.slice(0, MOST_BADGES).map(({ row, column, isOwn, score }) => {
    const who = !isOwn || (candidates.length > 1 && !state.system) ? `${systems[column].name} · ` : "";
    const name = `${who}${shortName(metrics[row].name)}:`;
    if (score.gain) return badge(score.gain < 0 ? "worse" : "better", `${name} ${item.scores[row][0].shown} → ${score.shown}`);
    if (score.missing) return badge("unknown", `${name} not measured`);
    return badge(score.failed ? "fail" : "", `${name} ${score.failed ? "failed" : score.shown}`);
  });
  return [item.state && badge("", item.state), badges, notable.length > MOST_BADGES && element("small", "", `+${notable.length - MOST_BADGES}`)];
}

function caseRow(item, state) {
  const id = element("bdi", "", element("code", "", item.id));
  const summary = element("summary", "", id, prose("span", "asked", item.title), element("span", "moves", moves(item, state)));
  const row = element("details", "case", summary);
  row.dataset.id = item.id;
  summary.addEventListener("click", () => {
    if (!row.open) go({ case: item.id });
    else if (addressed().case === item.id) go({ case: "" });
  });
  row.addEventListener("toggle", () => fill(row, state), { once: true });
  return row;
}

async function fill(row, state) {
  try {
    const { item, labeller } = await source.open(row.dataset.id);
    row.append(dossier(item, state, labeller));
  } catch (error) {
    row.append(element("p", "notice absence", error.message));
  }
}

// The address

function addressed() {
  const given = new URLSearchParams(location.hash.startsWith("#cases?") ? location.hash.slice("#cases?".length) : "");
  const state = { cell: given.get("cell") ?? "", case: given.get("case") ?? "" };
  for (const [name, control] of Object.entries(controls)) {
    const value = given.get(name) ?? "";
    state[name] = !control.options || [...control.options].some((option) => option.value === value) ? value : "";
  }
  return state;
}

function go(changes, how = "pushState") {
  const stated = Object.entries({ ...addressed(), ...changes }).filter(([, value]) => value);
  history[how](null, "", `#cases?${new URLSearchParams(stated)}`);
}

// The list

const filtersOf = ({ case: _, ...filters }) => filters;
const rowOf = (id) => [...list.children].find((row) => row.dataset.id === id);
let listed = { filters: null, cases: 0 };
let work = Promise.resolve();
let latest;

// One thing at a time, so that a slow answer never lands on top of a later one. One that can wait gives way to the next.
function inTurn(step, patience = 0) {
  const limits = byId("limits");
  const turn = (latest = new Promise((resolve) => setTimeout(resolve, patience)));
  list.ariaBusy = true;
  work = work.then(() => turn).then(async () => {
    if (patience && turn !== latest) return;
    await step().catch((error) => Object.assign(limits, { textContent: error.message, hidden: false }));
    list.ariaBusy = turn !== latest;
  });
}

async function listMore(filters, start) {
  const { all, found, rows, limits } = await source.find(filters, start);
  if (!start) list.replaceChildren();
  const added = rows.filter((item) => !rowOf(item.id)).map((item) => caseRow(item, filters));
  list.append(...added);
  listed = { filters, cases: start + rows.length };
  byId("found").textContent = found === all ? counted(all, "case") : `${count(found)} of ${counted(all, "case")}`;
  byId("more").hidden = listed.cases >= found;
  Object.assign(byId("limits"), { textContent: limits ?? "", hidden: !limits });
  return added[0];
}

async function followTheAddress() {
  const state = addressed();
  const filters = filtersOf(state);
  if (JSON.stringify(filters) !== JSON.stringify(listed.filters)) await listMore(filters, 0);
  if (state.case && !rowOf(state.case)) list.prepend(caseRow((await source.open(state.case)).item, filters));
  for (const row of list.children) row.open = row.dataset.id === state.case;
}

function showControls() {
  const state = addressed();
  for (const [name, control] of Object.entries(controls)) if (control.value !== state[name]) control.value = state[name];
  const levels = metrics.find(({ name }) => name === state.metric)?.levels ?? [];
  const cell = state.cell.split("-").map((side) => levels[side]).join(" against ");
  Object.assign(byId("cell"), { textContent: `Only ${cell} ✕`, hidden: !state.cell });
}

function arrive() {
  showControls();
  inTurn(async () => {
    await followTheAddress();
    if (location.hash.startsWith("#cases?")) (rowOf(addressed().case) ?? byId("cases")).scrollIntoView();
  });
}

function change(changes, isTyped) {
  go({ ...changes, case: "" }, isTyped && addressed().search ? "replaceState" : "pushState");
  showControls();
  inTurn(followTheAddress, isTyped ? source.patience : 0);
}

// The controls

function offer(select, names) {
  select.append(...names.map((name) => new Option(name.replace(CONTROLS, ""), name)));
  select.parentElement.hidden = names.length < (select === controls.slice ? 1 : 2);
}

offer(controls.metric, metrics.map(({ name }) => name));
offer(controls.system, systems.map(({ name }) => name));
offer(controls.slice, run.slices);

for (const [name, control] of Object.entries(controls)) {
  const alsoCleared = ["metric", "system"].includes(name) ? { cell: "" } : {};
  control.addEventListener("input", () => change({ [name]: control.value, ...alsoCleared }, name === "search"));
}
byId("cell").addEventListener("click", () => change({ cell: "" }));
byId("more").addEventListener("click", () => inTurn(async () => (await listMore(listed.filters, listed.cases))?.firstChild.focus()));
addEventListener("hashchange", arrive);
for (const link of document.querySelectorAll('a[href^="#cases?"]')) {
  link.addEventListener("click", () => link.hash === location.hash && arrive());
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.matches(".case > summary") && event.target.parentElement;
  const neighbour = row && { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  const target = event.key === "/" && !event.target.matches("input, select") ? controls.search : neighbour?.firstChild;
  if (target) {
    event.preventDefault();
    target.focus();
  }
});

arrive();
