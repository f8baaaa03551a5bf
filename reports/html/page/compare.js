// Marks the differing words of each changed case.

for (const sides of document.querySelectorAll(".sides")) {
  const answers = [...sides.querySelectorAll(".text")];
  const texts = answers.map((answer) => answer.textContent);
  answers.forEach((answer, at) => answer.replaceChildren(...[marked(texts[at], texts[1 - at])].flat()));
}
