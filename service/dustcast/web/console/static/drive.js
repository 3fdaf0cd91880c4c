// The driver's page. A tap is kept on the phone first, shown at once, and sent in its turn when there is signal.
"use strict";

const REFRESH = 15_000, PATIENCE = 30_000, SETTLING = 600;
const secret = location.hash.match(/\w{40}/)?.[0] ?? "";
const keptName = `sheet ${secret.slice(0, 8)}`;
const [main, signal, refusal] = ["sheet", "signal", "refusal"].map((id) => document.getElementById(id));
let sheet = phone.get(keptName), drawn = null, busy = false, again = false, shiftedAt = -Infinity;
// Why the sheet is stale ("signal" or "service"), and why there is none.
let failure = null, ended = null;
// Taps that the service has taken, until a sheet shows them.
let taken = [];

class Outage extends Error {}

class Refusal extends Error {
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

async function ask(address, body) {
  const giveUp = new AbortController(), timer = setTimeout(() => giveUp.abort(), PATIENCE);
  const headers = { Authorization: `Bearer ${secret}`, Accept: "application/json", "Accept-Language": document.documentElement.lang, "Content-Type": "application/json" };
  try {
    const reply = await fetch(address, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal: giveUp.signal });
    // Only the service's own word counts: a proxy or a Wi-Fi portal may answer in its place.
    const refused = reply.status < 500 && reply.status !== 429 && reply.headers.get("content-type") === "application/problem+json";
    if (!refused && reply.status !== (body ? 204 : 200)) throw new Outage();
    const answer = reply.status === 204 ? null : await reply.json();
    if (refused) throw new Refusal(reply.status, answer.detail);
    return answer;
  } finally {
    clearTimeout(timer);
  }
}

async function sendTaps() {
  for (let tap; sheet && (tap = taps.of(sheet.truck)[0]); ) {
    const { madeAt, ...rest } = tap;
    try {
      await ask("/drive/taps", { ...rest, age: Math.max(0, Date.now() - madeAt) / 1000 });
      taken.push(tap);
    } catch (error) {
      // A tap outlives a link that is revoked, and a truck that is removed by mistake.
      if (!(error instanceof Refusal) || [401, 404].includes(error.status)) throw error;
      refusal.firstElementChild.textContent = say("{clause}.", { clause: error.message });
      refusal.hidden = false;
    }
    taps.remove(sheet.truck, tap.id);
  }
}

async function sync() {
  if (busy) return void (again = true);
  busy = true;
  try {
    // A tap that the service cannot take for now must not keep news from the driver.
    const stuck = await sendTaps().catch((error) => (error instanceof Outage ? "service" : Promise.reject(error)));
    const fresh = await ask("/drive/sheet");
    sheet = { ...fresh, loadedAt: Date.now() };
    phone.set(keptName, sheet);
    taken = [];
    [failure, ended] = [stuck, null];
    again = again || (!stuck && taps.of(sheet.truck).length > 0);
  } catch (error) {
    failure = error instanceof Refusal ? null : error instanceof Outage ? "service" : "signal";
    if (error instanceof Refusal) {
      ended = say("{clause}.", { clause: error.message });
      phone.set(keptName, (sheet = null));
      refusal.hidden = true;
    }
  }
  busy = false;
  draw();
  if (again) {
    again = false;
    sync();
  }
}

function draw() {
  const unsent = sheet ? taps.of(sheet.truck) : [];
  signal.hidden = !failure;
  signal.textContent = failure ? signalText(unsent.length) : "";
  if (!sheet) {
    drawn = null;
    if (ended || failure) main.replaceChildren(Object.assign(document.createElement("p"), { className: "card", id: "answer", textContent: ended ?? say("Your route will appear as soon as it can be loaded.") }));
    return;
  }
  document.getElementById("truck").textContent = sheet.truck;
  const state = JSON.stringify([sheet.html, taken, unsent, Boolean(failure)]);
  if (state !== drawn) {
    drawn = state;
    const known = alarms();
    keepingPlace(() => {
      main.innerHTML = sheet.html;
      [...taken, ...unsent].forEach(showTap);
    });
    if (alarms().some((alarm) => !known.includes(alarm))) scrollTo(0, 0);
  }
  askIfEarly();
}

function alarms() {
  return [...main.querySelectorAll("[data-notice], .stopped")].map((each) => each.dataset.notice);
}

function signalText(count) {
  const time = sheet && new Date(sheet.loadedAt).toTimeString().slice(0, 5);
  return [
    failure === "signal" ? say("No signal.") : say("The service is not answering."),
    sheet && say("This is your route as of {time}.", { time }),
    count && say("Taps waiting to be sent: {count}. Keep this page open, or open it again later.", { count }),
  ].filter(Boolean).reduce((sentence, next_sentence) => say("{sentence} {next_sentence}", { sentence, next_sentence }));
}

// A refresh must not close a form, empty it, or take the keyboard away.
function keepingPlace(change) {
  const nameOf = (field) => `${field.closest("details")?.id} ${field.name} ${field.matches("[type=radio]") ? field.value : ""} ${field.tagName}`;
  const layout = () => [...main.querySelectorAll("[data-stop], [data-notice]:not([hidden])")].map((each) => `${each.dataset.stop ?? each.dataset.notice} ${each.classList.contains("tapped")}`).join();
  const open = [...main.querySelectorAll("details[open]:not(.next > *)")].map((each) => each.id), before = layout();
  const fields = new Map([...main.querySelectorAll(".choice[open] input")].map((field) => [nameOf(field), field]));
  const focused = main.contains(document.activeElement) && nameOf(document.activeElement);
  change();
  const next = main.querySelector("#ahead > li:not(.tapped)");
  next?.classList.add("next");
  for (const each of main.querySelectorAll("details")) each.open = open.includes(each.id) || each.parentElement === next;
  for (const field of main.querySelectorAll("input")) {
    const old = fields.get(nameOf(field));
    if (old) Object.assign(field, { value: old.value, checked: old.checked });
  }
  [...main.querySelectorAll("input, button, summary")].find((field) => nameOf(field) === focused)?.focus({ preventScroll: true });
  if (before && before !== layout()) shiftedAt = performance.now();
}

function showTap({ action, stops }) {
  const ids = ["breakdown", "repaired"].includes(action) ? ["truck"] : stops.map((stop) => stop.id);
  const items = [...main.querySelectorAll("[data-stop], [data-notice]")].filter((item) => ids.includes(item.dataset.stop ?? item.dataset.notice));
  for (const item of items) {
    if (item.dataset.notice) {
      item.hidden = true;
      item.parentElement.hidden = !item.parentElement.querySelector("article:not([hidden])");
    } else if (action === "accept") {
      item.querySelectorAll(".accepted").forEach((mark) => (mark.hidden = false));
      item.querySelectorAll("[data-action=accept], .provisional").forEach((each) => (each.hidden = true));
    } else if (["undo", "repaired"].includes(action) && item.classList.contains("tapped")) {
      item.classList.remove("tapped");
    } else {
      const said = { done: say("Done"), miss: say("Not done"), undo: say("Undone"), refilled: say("Refilled"), breakdown: say("Breakdown"), repaired: say("Repaired") }[action];
      item.classList.add("tapped");
      item.querySelector(".unsent p").textContent = failure ? say("{tap}: not sent yet", { tap: said }) : say("{tap}: sending…", { tap: said });
    }
  }
  const all = main.querySelector(":scope > [data-action=accept]");
  if (all) all.hidden = !main.querySelector("li:not(.tapped) [data-action=accept]:not([hidden])");
}

function askIfEarly() {
  const now = sheet.now + (Date.now() - sheet.loadedAt) / 1000;
  for (const form of main.querySelectorAll("[data-early-before]")) {
    form.querySelector(".early").hidden = form.elements.early.disabled = now >= Number(form.dataset.earlyBefore);
  }
}

// When the list has just shifted, the second half of a double tap would land on another stop.
main.addEventListener("click", (event) => {
  if (event.detail && performance.now() - shiftedAt < SETTLING) event.preventDefault();
}, true);

main.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const filled = [...new FormData(form)].map(([name, value]) => [name, name === "litres" ? Number(value) : value.replace(/\p{Cc}/gu, " ").trim()]);
  taps.add(sheet.truck, { action: form.dataset.action, stops: JSON.parse(form.dataset.stops), ...Object.fromEntries(filled.filter(([, value]) => value !== "")) });
  if (form.parentElement.matches(".choice")) form.parentElement.open = false;
  draw();
  shiftedAt = performance.now();
  sync();
});

refusal.lastElementChild.addEventListener("click", () => (refusal.hidden = true));
for (const link of document.querySelectorAll(".languages a")) link.hash = secret;
addEventListener("hashchange", () => location.reload());
addEventListener("online", sync);
document.addEventListener("visibilitychange", () => document.hidden || sync());
setInterval(() => (document.hidden && !(sheet && taps.of(sheet.truck).length)) || busy || sync(), REFRESH);
navigator.serviceWorker?.register("/drive.js", { scope: "/drive" }).catch(() => {});
draw();
sync();
