// Reads a views document on stdin, and prints the scores document that answers it.
import { json } from "node:stream/consumers";

function score({ case_view, output_view }) {
  const limit = Number(case_view.max_words);
  if (!(limit > 0)) return { unscored: "no_limit" };
  if (output_view.text === undefined) return { unscored: "no_text" };
  const words = output_view.text.match(/\S+/g) ?? [];
  return { score: Math.min(1, limit / words.length) };
}

const views = await json(process.stdin);
const entries = views.entries.map((entry) => ({ case: entry.case, subject: entry.subject, ...score(entry) }));
console.log(JSON.stringify({ schema: "scoregate.scores/1", views: views.digest, entries }));
