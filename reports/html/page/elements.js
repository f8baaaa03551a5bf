// What every page's script starts with. Users' text only ever becomes text nodes.
"use strict";

const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const byId = (id) => document.getElementById(id);
const dataIn = (id) => JSON.parse(byId(id).textContent);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  const parts = children.flat(Infinity).filter(Boolean);
  made.append(...parts.map((part) => (typeof part === "string" ? part.replace(CONTROLS, "") : part)));
  return made;
}

// A user's text runs in the direction of its own first letter.
function prose(tag, className, ...children) {
  return Object.assign(element(tag, className, ...children), { dir: "auto" });
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);

function button(className, text, onClick) {
  const made = Object.assign(element("button", className, text), { type: "button" });
  made.addEventListener("click", onClick);
  return made;
}

function factList(facts) {
  const parts = facts.map(([label, text]) => [element("dt", "", label), prose("dd", "", text)]);
  return facts.length > 0 && element("dl", "facts", parts);
}

byId("theme").addEventListener("click", () => {
  const { dataset } = document.body;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  document.dispatchEvent(new Event("theme"));
});
document.body.classList.add("live");
