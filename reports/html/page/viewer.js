// What the viewer's pages share: the way to the server, the rater's name and the theme.

const viewer = dataIn("viewer");

async function request(address, options) {
  const reply = await fetch(address, options).catch(() => {
    throw new Error("The viewer does not answer. Is `scoregate view` still running?");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

const ask = async (what, query) => (await request(`${viewer.run}/${what}?${new URLSearchParams(query)}`)).json();

function saveLabel(label) {
  const headers = { "content-type": "application/json", "x-scoregate-token": viewer.token };
  return request(`${viewer.run}/labels`, { method: "POST", headers, body: JSON.stringify(label) });
}

const rater = byId("rater");
if (rater) {
  rater.value = localStorage.rater ?? viewer.user;
  rater.addEventListener("change", () => (localStorage.rater = rater.value));
}

if (localStorage.theme) document.body.dataset.theme = localStorage.theme;
document.addEventListener("theme", () => (localStorage.theme = document.body.dataset.theme));
