// A case in full.

const run = dataIn("data");
const { systems, metrics } = run;
const hasBaseline = systems.length > 1 && systems[0].baseline;
const candidates = [...systems.keys()].slice(hasBaseline ? 1 : 0);
const isByModel = (name) => name.startsWith("model/");

const FOLDED_AFTER = 400;
const FOLDED_ROLES = ["system", "thinking", "tool result"];
const TONES = { supported: "pass", unsupported: "unknown", contradicted: "fail", wins: "pass", loses: "fail" };

function conversation(turns) {
  const lines = turns.map(([role, text]) => {
    const [speaker, said] = [element("b", "", role), prose("p", "text", text)];
    const isFolded = FOLDED_ROLES.includes(role) && text.length > FOLDED_AFTER;
    const folded = isFolded && element("details", "", element("summary", "", speaker, ` ${counted(text.length, "character")}`), said);
    return element("li", role.replace(" ", "-"), folded || [speaker, said]);
  });
  return turns.length > 0 && element("ol", "turns", lines);
}

function answerPart(answers, others, labeller) {
  if (!answers.length) return element("p", "muted", "It was not given this case.");
  return answers.map((answer, repeat) => {
    const other = others[repeat % others.length]?.text;
    const parts = [
      answer.absence && prose("p", "text absence", answer.absence),
      answer.text === "" ? element("p", "muted", "(an empty answer)") : answer.text && prose("p", "text", marked(answer.text, other)),
      conversation(answer.turns),
      factList(answer.facts),
      labeller(repeat + 1),
    ].flat().filter(Boolean);
    return parts.length > 0 && [answers.length > 1 && element("h4", "", `Repeat ${repeat + 1}`), parts];
  });
}

function scoreLine(metric, score) {
  const marks = [
    score.gain && badge(score.gain < 0 ? "worse" : "better", score.gain < 0 ? "worse" : "better"),
    score.failed && badge("fail", "failed"),
    score.missing && badge("unknown", "not measured"),
  ];
  const value = element("span", "figure", marks.filter(Boolean).map((mark) => [mark, " "]), element("b", "", score.shown));
  const details = score.details.map(([label, text]) =>
    element("p", "text", label && [badge(TONES[label.split(" ").at(-1)] ?? "", label), " "], element("bdi", "", text)),
  );
  return element("div", "score", element("code", "", metric), value, details);
}

function scorePart(item, column) {
  return [false, true].map((byModel) => {
    const lines = metrics.map(({ name }, row) => {
      const score = item.scores[row][column];
      return score && isByModel(name) === byModel && scoreLine(name, score);
    });
    const heading = element("h4", "", byModel ? "Model-judged" : "Deterministic");
    return lines.some(Boolean) && element("div", byModel ? "by-model" : "", heading, lines);
  });
}

// A relevant item below the metric's cut is missed, as one that was not returned is.
function rankedItem([rank, id, judgment, grade, words], cut, documents, before) {
  const mark = judgment === "relevant" && rank > cut ? "missed" : judgment;
  let place = rank === null ? " not returned" : rank > cut ? " below the cut" : "";
  if (!place && before && before.get(id) !== rank) place = before.has(id) ? ` was ${before.get(id)}` : " new to the top";
  return element(
    "li",
    mark.replace(" ", "-"),
    element("span", "rank", String(rank ?? "–")),
    element("span", "", element("bdi", "", element("code", "", id)), element("small", "", place)),
    badge("", grade === null ? mark : `${mark} · ${grade}`),
    documents.has(id) && prose("small", "about", documents.get(id)),
    words !== null && element("small", "words", "Graded by the model. ", element("bdi", "", words)),
  );
}

function rankingPart(answers, metric, documents, before) {
  const view = metric?.view ?? 0;
  return answers.map(({ rankings }, repeat) => {
    if (!rankings.length) return null;
    const { top, length, below, ranks, relevant } = rankings[view];
    const cut = metric?.cut === "relevant" ? relevant : (metric?.cut ?? Infinity);
    const found = ranks.filter((rank) => rank <= cut).length;
    const heading = [
      run.views.length > 1 ? `Ranking, for ${run.views[view]}` : "Ranking",
      answers.length > 1 ? `, repeat ${repeat + 1}: ` : ": ",
      top.length < length ? `the top ${top.length} of ${counted(length, "item")}` : counted(length, "item"),
    ];
    const tally = `${count(found)} of ${counted(relevant, "relevant item")} ${cut < Infinity ? `in the top ${count(cut)}` : "returned"}`;
    return [
      element("h4", "", heading),
      relevant > 0 && element("p", "tally muted", tally),
      element("ol", "ranking", top.map((entry) => rankedItem(entry, cut, documents, before))),
      below.length > 0 && element("h4", "", "Other relevant items"),
      below.length > 0 && element("ul", "ranking", below.map((entry) => rankedItem(entry, cut, documents, null))),
    ];
  });
}

// `labeller` gives the controls for labelling one answer, where there are any.
function dossier(item, state, labeller) {
  const documents = new Map(item.documents);
  const metric = metrics.find(({ name }) => name === state.metric);
  const listed = hasBaseline && item.answers[0][0]?.rankings[metric?.view ?? 0];
  const before = listed && new Map([...listed.top, ...listed.below].filter(([rank]) => rank).map(([rank, id]) => [id, rank]));
  const columns = [...systems.keys()].filter((at) => !state.system || systems[at].baseline || systems[at].name === state.system);
  const sides = columns.map((column) => {
    const { name, baseline } = systems[column];
    const heading = element("span", `system s${column % 8}`, element("bdi", "", name), baseline && element("small", "", " baseline"));
    const others = item.answers[columns.find((other) => other !== column)] ?? [];
    return element(
      "section",
      `side-of-case${column === columns[0] ? " first" : ""}`,
      element("div", "", element("h3", "", heading), answerPart(item.answers[column], others, (repeat) => labeller(name, repeat))),
      element("div", "", scorePart(item, column)),
      element("div", "", rankingPart(item.answers[column], metric, documents, column > 0 && before)),
    );
  });
  const whole = element(
    "div",
    "dossier",
    conversation(item.turns),
    factList([...(item.input === null ? [] : [["input", item.input]]), ...item.gold, ...item.facts]),
    item.state && element("p", "caveat", run.states[item.state]),
    element("div", "sides", sides),
    documents.size && button("unfold", "More or less of each document", () => whole.classList.toggle("unfolded")),
  );
  return whole;
}

// The scores that the controls have picked. Each comes with the baseline's, whose gaps count against it.
function scoresInView(item, state) {
  const rows = [...metrics.keys()].filter((row) => (state.metric ? metrics[row].name === state.metric : !metrics[row].aside));
  const own = state.system ? [systems.findIndex(({ name }) => name === state.system)] : candidates;
  const columns = hasBaseline ? [...new Set([0, ...own])] : own;
  const all = rows.flatMap((row) => columns.map((column) => ({ row, column, isOwn: own.includes(column), score: item.scores[row][column] })));
  return all.filter(({ score }) => score);
}
