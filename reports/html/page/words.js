// Marks the words in which two texts differ.

const MOST_COMPARISONS = 4e6;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const piecesOf = (text) => Array.from(segmenter.segment(text), ({ segment }) => segment);
const isSpace = (piece) => !piece.trim();

// For each of `own`, whether it is in the longest sequence that `other` has too.
function shared(own, other) {
  if (own.length * other.length > MOST_COMPARISONS) {
    const theirs = new Set(other);
    return own.map((word) => theirs.has(word));
  }
  const longest = Array.from({ length: own.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let a = own.length - 1; a >= 0; a--) {
    for (let b = other.length - 1; b >= 0; b--) {
      longest[a][b] = own[a] === other[b] ? longest[a + 1][b + 1] + 1 : Math.max(longest[a + 1][b], longest[a][b + 1]);
    }
  }
  const found = own.map(() => false);
  for (let a = 0, b = 0; a < own.length && b < other.length; ) {
    if (own[a] === other[b]) [found[a++], b] = [true, b + 1];
    else if (longest[a + 1][b] >= longest[a][b + 1]) a++;
    else b++;
  }
  return found;
}

function marked(text, other) {
  if (typeof other !== "string" || text === other) return text;
  const pieces = piecesOf(text);
  const isShared = shared(...[pieces, piecesOf(other)].map((all) => all.filter((piece) => !isSpace(piece))));
  const runs = [];
  let next = 0;
  for (const piece of pieces) {
    const differs = isSpace(piece) ? isShared[next - 1] === false && isShared[next] === false : !isShared[next++];
    if (runs.at(-1)?.differs === differs) runs.at(-1).text += piece;
    else runs.push({ differs, text: piece });
  }
  return runs.map((run) => (run.differs ? element("mark", "", run.text) : run.text));
}
