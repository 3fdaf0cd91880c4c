// Keeps the page fresh, sends forms so that each acts once, and draws charts.
"use strict";

const REFRESH_MS = 15000, WAITING_MS = 3000, PATIENCE_MS = 10000, SETTLING_MS = 800, OUTCOME_MS = 20000;
const CONTROLS = "button, summary, a, input";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
const edited = (node) => node.querySelector("[data-edited]") !== null;
let refreshedAt = Date.now(), latestRequest = 0, pointer = null, arrived = {}, outcomeTimer;

function draw() {
  for (const chart of all("[data-figure]")) {
    if (!window.Plotly || chart.drawn === chart.dataset.figure) continue;
    const { data, layout, config } = JSON.parse((chart.drawn = chart.dataset.figure));
    // On a phone a drag should scroll the page, and the legend must leave room for the chart.
    const narrow = chart.clientWidth < 600 ? { dragmode: false, font: { size: 10 }, legend: { x: -0.1 } } : {};
    Plotly.react(chart, data, { uirevision: 1, ...layout, ...narrow }, config);
  }
  // The next refresh puts a failed tile back, and so tries it again.
  for (const tile of all(".ground image")) tile.decode?.().catch(() => tile.remove());
  for (const part of all("details[data-load][open], section[data-load]")) if (part.loaded !== part.dataset.load) load(part);
}

// A slow answer, such as an explanation, is fetched only while its section is open, and again if its address changes.
async function load(details) {
  const target = details.querySelector("div"), address = (details.loaded = details.dataset.load);
  if (!target.hasChildNodes()) target.textContent = say("Working it out…");
  try {
    const answer = (await parse(await fetch(address))).querySelector("#answer");
    if (address === details.loaded) target.replaceChildren(...answer.childNodes);
    draw();
  } catch {
    details.loaded = null;
    target.textContent = say("No answer came. This is tried again shortly.");
  }
}

// A control that a change puts under the pointer takes no click for a moment: that click was meant for the one before.
function steadily(change) {
  const under = () => pointer && document.elementFromPoint(...pointer)?.closest(CONTROLS);
  const before = under();
  change();
  if (under() !== before) arrived = { control: under(), until: Date.now() + SETTLING_MS };
}

// Notes where the focus is. The function given back returns it there, or to the nearest thing around it that is left.
function keepFocus() {
  const places = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement) {
    if (!places.length || node.id) places.push(node.matches("details") ? node.querySelector("summary") : node);
    if (node.matches("article, li") && node.nextElementSibling?.id) places.push(node.nextElementSibling);
  }
  return () => {
    const place = places.find((node) => node.isConnected && node.checkVisibility?.() !== false);
    if (!place || place === document.activeElement) return;
    if (!place.matches(`${CONTROLS}, select`)) place.tabIndex = -1;
    place.focus({ preventScroll: true });
  };
}

// An open or edited form keeps the version that its user began from, until the service has answered it.
function show(fresh, answered) {
  const refocus = keepFocus(), leftover = byId("leftover");
  const written = all("details[data-keep][open]").filter(edited);
  const frozen = (form) => form !== answered && (edited(form) || form.closest("details[open]") !== null);
  document.title = fresh.title;
  morph(byId("page"), fresh.getElementById("page"), frozen);
  leftover.append(...written.filter((details) => !details.isConnected));
  for (const details of all("details:not([open])", leftover)) details.remove();
  leftover.hidden = !leftover.querySelector("details");
  refocus();
  draw();
}

// `cause` is the service's own reason for not giving the page. With none, it did not answer at all.
function markStale(stale, cause) {
  const age = Date.now() - refreshedAt;
  document.body.classList.toggle("offline", stale);
  byId("offline").hidden = !stale || Boolean(cause);
  byId("withdrawn").hidden = !cause;
  byId("withdrawn").firstElementChild.textContent = cause ?? "";
  byId("offline-age").textContent =
    age < 90000 ? say("{seconds} s", { seconds: Math.round(age / 1000) }) : say("{minutes} min", { minutes: Math.round(age / 60000) });
}

async function refresh(answered) {
  const request = ++latestRequest;
  let reply, fresh;
  try {
    reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    fresh = await parse(reply);
  } catch {
    reply = null;
  }
  if (request !== latestRequest) return;
  if (reply?.redirected) return location.reload();
  steadily(() => {
    if (reply?.ok && fresh.getElementById("page")) {
      refreshedAt = Date.now();
      markStale(false);
      show(fresh, answered);
    } else markStale(true, reply?.status < 500 ? fresh.getElementById("answer")?.textContent : undefined);
  });
}

// Says how an action went. `undo` is the address that takes it back, and the version to send there.
function tell(text, { undo, refused = false } = {}) {
  const outcome = byId("outcome"), form = outcome.querySelector("form");
  clearTimeout(outcomeTimer);
  steadily(() => {
    outcome.hidden = !text;
    outcome.classList.toggle("refused", refused);
    outcome.querySelector("p").textContent = text ?? "";
    form?.toggleAttribute("hidden", !undo);
    if (undo) [form.action, form.elements.version.value] = undo;
  });
  if (text && !refused) outcomeTimer = setTimeout(() => outcome.contains(document.activeElement) || tell(), OUTCOME_MS);
}

async function send(form) {
  // A disabled button would lose the focus.
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const problem = form.querySelector("output"), details = form.closest("details");
  if (problem) problem.value = "";
  let reply, answer;
  try {
    const body = new URLSearchParams(new FormData(form)), headers = { Accept: "application/json" };
    reply = await fetch(form.action, { method: "POST", body, headers, signal: AbortSignal.timeout(3 * PATIENCE_MS) });
    answer = await reply.json();
  } catch {
    answer = { detail: say("No answer came, so this may not have been done. Sending it again will not do it twice.") };
  }
  if (answer.told && answer.go) {
    sessionStorage.told = answer.told;
    return location.assign(answer.go);
  }
  if (answer.told) {
    const refocus = keepFocus();
    steadily(() => details?.removeAttribute("open"));
    refocus();
    form.reset();
    for (const field of all("[data-edited]", form)) delete field.dataset.edited;
  }
  // With no answer the form stays as it was sent, so that a second try is the same request.
  if (answer.told || reply?.status < 500) await refresh(answer.told || reply.status === 409 ? form : null);
  form.ariaBusy = null;
  if (answer.told) tell(answer.told, answer);
  else if (problem?.isConnected) problem.value = answer.detail;
  else tell(answer.detail, { refused: true });
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-action]")) return;
  event.preventDefault();
  send(event.target);
});
document.addEventListener("click", (event) => {
  const control = event.target.closest(CONTROLS), details = control?.matches("summary") && control.parentElement;
  const again = event.detail > 1 && control?.matches("button, summary");
  if (again || (event.detail && control && control === arrived.control && Date.now() < arrived.until)) return event.preventDefault();
  if (control?.id === "close-outcome") tell();
  if (!details || details.open) return;
  if (details.dataset.load) load(details);
  else setTimeout(() => details.contains(document.activeElement.form) || details.querySelector("input:not([type=hidden]), select")?.focus());
});
document.addEventListener("input", ({ target }) => (target.dataset.edited = "yes"));
for (const name of ["pointermove", "pointerdown"]) document.addEventListener(name, (event) => (pointer = [event.clientX, event.clientY]));

// plotly.js is large, so the rest of the page does not wait for it.
byId("plotly")?.addEventListener("load", draw);
draw();
tell(sessionStorage.told);
delete sessionStorage.told;
setInterval(() => document.hidden || refresh(), REFRESH_MS);
// A page that waits for something asks more often, but only after each answer, since a new request outdates the last.
(async function wait() {
  if (!document.hidden && document.querySelector("[data-waiting]")) await refresh();
  setTimeout(wait, WAITING_MS);
})();
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  // What a sleeping tab shows is old, though nothing has failed.
  if (Date.now() - refreshedAt > 3 * REFRESH_MS) document.body.classList.add("offline");
  refresh();
});
