// The blind queue, one answer at a time.

const KEYS = "1234567890qwerty";
const { scorer, levels } = dataIn("scale");
const [sample, note] = [byId("sample"), byId("note")];
const levelButtons = [...byId("levels").children];

let queue = [];
let at = 0;
let given = [];
let isBusy = false;
let isStale = false;
let asked = {};

// A key that is pressed while the last label is on its way would fall on an answer that nobody has read.
async function alone(step) {
  if (isBusy) return;
  isBusy = true;
  byId("desk").ariaBusy = true;
  const trouble = await step().then(() => "", (error) => error.message);
  Object.assign(byId("trouble"), { textContent: trouble, hidden: !trouble });
  isBusy = false;
  byId("desk").ariaBusy = false;
  if (isStale) alone(load);
}

function show(place) {
  at = place;
  const item = queue[at];
  const done = queue.filter(({ level }) => level !== null).length;
  Object.assign(byId("progress"), { max: queue.length || 1, value: done });
  byId("done").textContent = `${count(done)} of ${counted(queue.length, "answer")} labelled`;
  byId("undo").disabled = !given.length;
  byId("finished").hidden = Boolean(item);
  byId("item").hidden = !item;
  if (!item) return;
  const { input, answer, ...more } = item.shown;
  const answered = answer || (Object.keys(more).length ? null : "(an empty answer)");
  const facts = [["input", input], ...Object.entries(more), ["answer", answered]].filter(([, text]) => text);
  byId("shown").replaceChildren(factList(facts));
  note.value = item.note;
}

function nextOpen() {
  const places = [...queue.keys()].filter((place) => queue[place].level === null);
  return places.find((place) => place > at) ?? places[0] ?? queue.length;
}

async function load() {
  isStale = false;
  const wanted = { scorer, rater: rater.value, sample: sample.value };
  queue = await ask("queue", wanted);
  [asked, given, at] = [wanted, [], -1];
  history.replaceState(null, "", `?${new URLSearchParams({ scorer, sample: sample.value })}`);
  show(nextOpen());
}

async function give(level) {
  const item = queue[at];
  if (!item) return;
  await saveLabel({ ...asked, key: item.key, level, note: note.value });
  Object.assign(item, { level, note: note.value });
  given.push(at);
  show(nextOpen());
}

async function undo() {
  if (!given.length) return;
  const item = queue[given.at(-1)];
  await saveLabel({ ...asked, key: item.key, level: null });
  item.level = null;
  show(given.pop());
}

const skip = async () => show(nextOpen());

levelButtons.forEach((one, place) => {
  one.querySelector("kbd").textContent = KEYS[place];
  one.addEventListener("click", () => alone(() => give(levels[place])));
});
byId("undo").addEventListener("click", () => alone(undo));
byId("skip").addEventListener("click", () => alone(skip));
for (const control of [rater, sample]) {
  control.addEventListener("change", () => {
    isStale = true;
    alone(load);
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.matches("input")) return ["Enter", "Escape"].includes(event.key) && event.target.blur();
  const control = { u: byId("undo"), s: byId("skip"), n: note }[event.key] ?? levelButtons[[...KEYS].indexOf(event.key)];
  if (!control) return;
  event.preventDefault();
  if (control === note) note.focus();
  else control.click();
});

sample.value = new URLSearchParams(location.search).get("sample") ?? sample.value;
alone(load);
