// The cases as the viewer serves them, with the controls for labelling their answers.

function labelControls(id, answer) {
  const note = Object.assign(element("input"), { placeholder: "Note", ariaLabel: "Note", value: answer.note, dir: "auto" });
  const status = Object.assign(element("small"), { role: "status" });
  const buttons = answer.levels.map((level) => button("", level, () => give(level === answer.level ? null : level)));
  const showLevel = () => buttons.forEach((one, at) => (one.ariaPressed = answer.levels[at] === answer.level));

  async function give(level) {
    try {
      await saveLabel({ scorer: answer.scorer, rater: rater.value, key: answer.key, case: id, level, note: note.value });
      answer.level = level;
      status.textContent = level === null ? "Taken back." : "Saved as chosen, for the next run.";
    } catch (error) {
      status.textContent = error.message;
    }
    showLevel();
  }

  note.addEventListener("change", () => answer.level !== null && give(answer.level));
  showLevel();
  return element("div", "labeller", element("small", "", `Your label, for ${answer.scorer}`), buttons, note, status);
}

const source = {
  patience: 300,
  async find(state, start) {
    for (const link of byId("saving").querySelectorAll("a")) link.search = new URLSearchParams(state);
    return ask("cases", { ...state, start });
  },
  async open(id) {
    const { case: item, labels } = await ask("case", { id, rater: rater?.value ?? "" });
    const of = (system, repeat) => labels.filter((one) => one.system === system && one.repeat === repeat);
    return { item, labeller: (system, repeat) => of(system, repeat).map((answer) => labelControls(id, answer)) };
  },
};
