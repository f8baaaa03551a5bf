// The cases that report.html carries. It finds and orders them by the rules that the viewer applies to all.

const PAGE = 25;
const SHOWS = {
  worse: (sums) => sums.loss,
  better: (sums) => sums.win,
  failed: (sums) => sums.failed,
  missing: (sums) => sums.missing,
  changed: (_, item) => item.state,
};
const SORTS = {
  "": (sums) => [-sums.loss, -sums.missing, -sums.shortfall, -sums.win],
  gain: (sums) => [-sums.win],
  lowest: (sums) => [-sums.shortfall],
  highest: (sums) => [!sums.measured, sums.shortfall],
  id: (_, item) => [item.id],
};

function folded(text) {
  const bare = text.toLowerCase().normalize("NFD").replace(/\p{Mn}/gu, "");
  return bare.replace(/[^\w\s]/gu, (one) => run.lookAlikes[one] ?? one).normalize("NFC");
}

function textOf(item) {
  const answers = item.answers.flat();
  const entries = answers.flatMap(({ rankings }) => rankings.flatMap(({ top, below }) => [...top, ...below]));
  const facts = [item, ...answers].flatMap(({ turns, facts }) => [...turns, ...facts]);
  const texts = [
    [item.id, item.input],
    [...facts, ...item.gold, ...item.documents].map(([, text]) => text),
    answers.map((answer) => [answer.text, answer.absence]),
    entries.map(([, id, , , words]) => [id, words]),
    item.scores.flat().map((score) => score?.details),
  ];
  return folded(texts.flat(Infinity).join("\n"));
}

function sumsOf(view) {
  const sum = (part) => Math.round(1e9 * view.reduce((total, one) => total + Math.max(part(one.score, one.isOwn), 0), 0));
  return {
    loss: sum((score) => -score.gain),
    win: sum((score) => score.gain),
    missing: sum((score) => score.missing),
    shortfall: sum((score, isOwn) => isOwn && score.shortfall),
    measured: sum((score, isOwn) => isOwn && score.shortfall !== null),
    failed: sum((score, isOwn) => isOwn && score.failed),
  };
}

function matches(state) {
  const words = folded(state.search).split(/\s+/).filter(Boolean);
  const keysOf = SORTS[state.sort || (state.show === "better" ? "gain" : "")];
  const found = [];
  for (const item of run.cases) {
    if (state.slice && !item.slices.includes(state.slice)) continue;
    if (!words.every((word) => (item.text ??= textOf(item)).includes(word))) continue;
    const view = scoresInView(item, state);
    if (state.cell && !view.some(({ score, isOwn }) => isOwn && score.cells.includes(state.cell))) continue;
    const sums = sumsOf(view);
    if (!state.show || SHOWS[state.show](sums, item)) found.push({ item, keys: keysOf(sums, item) });
  }
  const order = (a, b) => a.keys.map((key, at) => (key > b.keys[at]) - (key < b.keys[at])).find(Boolean) ?? 0;
  return found.sort(order).map(({ item }) => item);
}

function limitsOf(state) {
  const cut = state.search.trim() ? run.cases.filter((item) => item.cut).length : 0;
  const isNarrowed = ["search", "show", "slice", "cell"].some((name) => state[name]);
  const limits = [
    cut > 0 && `Long texts are cut in ${counted(cut, "case")}, and the search cannot see the rest.`,
    isNarrowed && !run.hasAll && "Cases that this page does not keep may match too.",
  ].filter(Boolean);
  return limits.length ? `${limits.join(" ")} The command “scoregate view” has all of it.` : "";
}

const source = {
  patience: 0,
  async find(state, start) {
    const found = matches(state);
    return { all: run.cases.length, found: found.length, rows: found.slice(start, start + PAGE), limits: limitsOf(state) };
  },
  async open(id) {
    const item = run.cases.find((one) => one.id === id);
    if (!item) throw new Error(`This page does not keep the case “${id}”.`);
    return { item, labeller: () => null };
  },
};
