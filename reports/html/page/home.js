// Keeps the unfinished runs up to date, and shows one that has ended among the others.

const SECONDS_BETWEEN_LOOKS = 2;
const livingRuns = () => document.querySelectorAll("#unfinished .alive").length;

async function look() {
  const before = livingRuns();
  const reply = await request(`/unfinished${location.search}`).catch(() => null);
  if (reply) byId("unfinished").innerHTML = await reply.text();
  if (livingRuns() < before) location.reload();
  else setTimeout(look, 1000 * SECONDS_BETWEEN_LOOKS);
}

setTimeout(look, 1000 * SECONDS_BETWEEN_LOOKS);
