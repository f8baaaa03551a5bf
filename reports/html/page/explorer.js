// The case explorer. Users' text only ever becomes text nodes.
"use strict";

const PAGE = 25;
const MOST_BADGES = 3;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const byId = (id) => document.getElementById(id);
const { systems, metrics, cases } = JSON.parse(byId("data").textContent);
const filters = Object.fromEntries(["search", "show", "metric", "system", "slice"].map((id) => [id, byId(id)]));
const hasBaseline = systems.length > 1 && systems[0].baseline;
const candidates = [...systems.keys()].slice(hasBaseline ? 1 : 0);
const isByModel = (metric) => metric.startsWith("model/");
const count = (number) => number.toLocaleString("en");

const SHOWS = {
  worse: (score) => score.gain < 0,
  better: (score) => score.gain > 0,
  failed: (score) => score.failed,
  missing: (score) => score.missing,
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  const parts = children.flat(Infinity).filter(Boolean);
  made.append(...parts.map((part) => (typeof part === "string" ? part.replace(CONTROLS, "") : part)));
  return made;
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);

// Finding and ordering

function scoresInView(item) {
  const rows = filters.metric.value ? [Number(filters.metric.value)] : [...metrics.keys()];
  const columns = filters.system.value ? [Number(filters.system.value)] : candidates;
  const all = rows.flatMap((row) => columns.map((column) => ({ row, column, score: item.scores[row][column] })));
  return all.filter(({ score }) => score);
}

function wordsOf(item) {
  const answers = item.answers.flat();
  const entries = answers.flatMap(({ ranking }) => (ranking ? [...ranking.top, ...ranking.missed] : []));
  const facts = [...item.gold, ...item.facts, ...item.documents, ...answers.flatMap((answer) => answer.facts)];
  return [
    item.id,
    item.input,
    facts.map(([, text]) => text),
    answers.map((answer) => [answer.text, answer.absence]),
    entries.map(([, id]) => id),
    item.scores.flat().map((score) => score?.details),
  ].flat(Infinity).join("\n").toLowerCase();
}

function matches() {
  const words = filters.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const slice = filters.slice.value;
  const show = SHOWS[filters.show.value];
  const found = [];
  for (const item of cases) {
    if (slice && !item.slices.includes(slice)) continue;
    if (!words.every((word) => (item.words ??= wordsOf(item)).includes(word))) continue;
    const view = scoresInView(item);
    if (show && !view.some(({ score }) => show(score))) continue;
    const total = (part) => view.reduce((sum, { score }) => sum + Math.max(part(score), 0), 0);
    const keys = [total((s) => -s.gain), total((s) => s.missing), total((s) => s.shortfall), total((s) => s.gain)];
    found.push({ item, view, keys: show === SHOWS.better ? keys.slice(3) : keys });
  }
  return found.sort((a, b) => b.keys.map((key, at) => key - a.keys[at]).find((step) => Math.abs(step) > 1e-8) ?? 0);
}

// A case in one line

function shortName(metric) {
  const last = (name) => name.split("/").at(-1);
  const isClear = metrics.filter((other) => last(other) === last(metric)).length === 1;
  return isClear ? (isByModel(metric) ? "model/" : "") + last(metric) : metric;
}

function moves(item, view) {
  const urgency = ({ score }) => (score.gain < 0 ? score.gain - 2 : score.missing ? -2 : score.failed ? -1.5 : 0);
  const notable = view.filter(({ score }) => score.gain || score.missing || score.failed || !hasBaseline);
  if (filters.show.value === "better") notable.sort((a, b) => b.score.gain - a.score.gain);
  else notable.sort((a, b) => urgency(a) - urgency(b));
  const badges = notable.slice(0, MOST_BADGES).map(({ row, column, score }) => {
    const who = candidates.length > 1 && !filters.system.value ? `${systems[column].name} · ` : "";
    const name = `${who}${shortName(metrics[row])}:`;
    if (score.gain) return badge(score.gain < 0 ? "worse" : "better", `${name} ${item.scores[row][0].shown} → ${score.shown}`);
    if (score.missing) return badge("unknown", `${name} not measured`);
    return badge(score.failed ? "fail" : "", `${name} ${score.failed ? "failed" : score.shown}`);
  });
  return [badges, notable.length > MOST_BADGES && element("small", "", `+${notable.length - MOST_BADGES}`)];
}

function caseRow({ item, view }) {
  const asked = element("bdi", "asked", item.input?.slice(0, 300));
  const summary = element("summary", "", element("code", "", item.id), asked, element("span", "moves", moves(item, view)));
  const row = element("details", "case", summary);
  row.addEventListener("toggle", () => row.append(dossier(item)), { once: true });
  return row;
}

// A case in full

function factList(facts) {
  const parts = facts.map(([label, text]) => [element("dt", "", label), element("dd", "", text)]);
  return facts.length > 0 && element("dl", "facts", parts);
}

function repeatHeading(answers, repeat) {
  return answers.length > 1 && element("h4", "", `Repeat ${repeat + 1}`);
}

function answerPart(answers) {
  return answers.map((answer, repeat) => {
    const parts = [
      answer.absence && element("p", "text absence", answer.absence),
      answer.text === "" ? element("p", "muted", "(an empty answer)") : answer.text && element("p", "text", answer.text),
      factList(answer.facts),
    ].filter(Boolean);
    return parts.length > 0 && [repeatHeading(answers, repeat), parts];
  });
}

function scoreLine(metric, score) {
  const marks = [
    score.gain && badge(score.gain < 0 ? "worse" : "better", score.gain < 0 ? "worse" : "better"),
    score.failed && badge("fail", "failed"),
    score.missing && badge("unknown", "not measured"),
  ];
  const value = element("span", "figure", marks.filter(Boolean).map((mark) => [mark, " "]), element("b", "", score.shown));
  return element("div", "score", element("code", "", metric), value, score.details.map((text) => element("p", "text", text)));
}

function scorePart(item, column) {
  return [false, true].map((byModel) => {
    const lines = metrics.map((metric, row) => {
      const score = item.scores[row][column];
      return score && isByModel(metric) === byModel && scoreLine(metric, score);
    });
    const heading = element("h4", "", byModel ? "Model-judged" : "Deterministic");
    return lines.some(Boolean) && element("div", byModel ? "by-model" : "", heading, lines);
  });
}

function rankingPart(answers, documents, placesBefore) {
  const entry = ([rank, id, mark, grade]) => {
    let place = "";
    if (mark === "missed") place = rank === null ? " not returned" : " below the top";
    else if (placesBefore && placesBefore.get(id) !== rank) place = placesBefore.has(id) ? ` was ${placesBefore.get(id)}` : " new to the top";
    return element(
      "li",
      mark.replace(" ", "-"),
      element("span", "rank", String(rank ?? "–")),
      element("span", "", element("code", "", id), element("small", "", place)),
      badge("", grade === null ? mark : `${mark} · ${grade}`),
      documents.has(id) && element("small", "about", documents.get(id)),
    );
  };
  return answers.map(({ ranking }, repeat) => {
    if (!ranking) return null;
    const { top, length, missed, all_missed: allMissed } = ranking;
    const size = top.length < length ? `the top ${top.length} of ${count(length)}` : length ? count(length) : "no";
    const ofRepeat = answers.length > 1 ? `, repeat ${repeat + 1}` : "";
    const some = missed.length < allMissed ? `the best ${missed.length} of ` : "";
    return [
      element("h4", "", `Ranking${ofRepeat}: ${size} ${length === 1 ? "item" : "items"}`),
      element("ol", "ranking", top.map(entry)),
      allMissed && element("h4", "", `Relevant but missed: ${some}${count(allMissed)}`),
      allMissed && element("ul", "ranking", missed.map(entry)),
    ];
  });
}

function unfolder() {
  const button = element("button", "unfold", "More or less of each document");
  button.addEventListener("click", () => button.parentElement.classList.toggle("unfolded"));
  return button;
}

function dossier(item) {
  const documents = new Map(item.documents);
  const before = hasBaseline && item.answers[0][0]?.ranking;
  const placesBefore = before && new Map([...before.top, ...before.missed].filter(([rank]) => rank).map(([rank, id]) => [id, rank]));
  const chosen = filters.system.value;
  const sides = systems.map((system, column) => {
    if (chosen && !system.baseline && column !== Number(chosen)) return null;
    const name = element("span", `system s${column % 8}`, system.name, system.baseline && element("small", "", " baseline"));
    return element(
      "section",
      "side-of-case",
      element("div", "", element("h3", "", name), answerPart(item.answers[column])),
      element("div", "", scorePart(item, column)),
      element("div", "", rankingPart(item.answers[column], documents, column > 0 && placesBefore)),
    );
  });
  return element(
    "div",
    "dossier",
    factList([...(item.input === null ? [] : [["input", item.input]]), ...item.gold, ...item.facts]),
    item.edited && element("p", "caveat", "This case was edited after the baseline was recorded, and is not compared."),
    element("div", "sides", sides),
    documents.size && unfolder(),
  );
}

// The controls

let found = [];

function showMore() {
  const list = byId("list");
  const rows = found.slice(list.children.length, list.children.length + PAGE).map(caseRow);
  list.append(...rows);
  byId("more").hidden = list.children.length >= found.length;
  return rows[0];
}

function refresh() {
  found = matches();
  const all = `${count(cases.length)} ${cases.length === 1 ? "case" : "cases"}`;
  byId("found").textContent = found.length === cases.length ? all : `${count(found.length)} of ${all}`;
  byId("list").replaceChildren();
  showMore();
}

function offer(select, options) {
  select.append(...options.map(([text, value]) => new Option(text, value)));
  select.parentElement.hidden = options.length < 2;
}

function choose(select, text) {
  select.value = [...select.options].slice(1).find((option) => option.textContent === text)?.value ?? "";
}

offer(filters.metric, metrics.map((metric, row) => [metric, row]));
offer(filters.system, candidates.map((column) => [systems[column].name, column]));
offer(filters.slice, [...new Set(cases.flatMap((item) => item.slices))].sort().map((name) => [name, name]));
byId("filters").addEventListener("input", refresh);
byId("more").addEventListener("click", () => showMore().firstChild.focus());

for (const link of document.querySelectorAll("a[data-metric]")) {
  link.addEventListener("click", () => {
    for (const control of Object.values(filters)) control.value = "";
    choose(filters.metric, link.dataset.metric);
    choose(filters.system, link.dataset.system);
    refresh();
  });
}

byId("theme").addEventListener("click", () => {
  const { dataset } = document.body;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.matches(".case > summary") && event.target.parentElement;
  const neighbour = row && { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
  const target = event.key === "/" && !event.target.matches("input, select") ? filters.search : neighbour?.firstChild;
  if (target) {
    event.preventDefault();
    target.focus();
  }
});

document.body.classList.add("live");
refresh();
