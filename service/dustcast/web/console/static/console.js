// Keeps the page fresh without losing what is being typed, sends forms, and draws charts.
"use strict";

const REFRESH_MS = 15000, PATIENCE_MS = 10000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
let refreshedAt = Date.now(), latestRequest = 0, composing = false, pressed = false, failed = false;

function drawCharts() {
  for (const chart of all("[data-figure]")) {
    if (chart.drawn === chart.dataset.figure) continue;
    const { data, layout } = JSON.parse((chart.drawn = chart.dataset.figure));
    // On a phone a drag should scroll the page, and the legend must leave room for the chart.
    const narrow = chart.clientWidth < 600 ? { dragmode: false, font: { size: 10 }, legend: { x: -0.1 } } : {};
    Plotly.react(chart, data, { uirevision: 1, ...layout, ...narrow }, { responsive: true, displayModeBar: false });
  }
}

function showAge() {
  const banner = byId("offline");
  if (!banner) return;
  const age = Date.now() - refreshedAt, stale = failed || age > 3 * REFRESH_MS;
  document.body.classList.toggle("offline", stale);
  banner.hidden = !stale;
  byId("offline-age").textContent = age < 90000 ? `${Math.round(age / 1000)} s` : `${Math.round(age / 60000)} min`;
}

const edited = (node) => all("input, select", node).some((field) => field.dataset.edited);

// Elements marked data-keep move into the new page whole while they are open, edited or focused.
function replacePage(fresh) {
  const focused = document.activeElement, page = byId("page");
  const leftover = fresh.querySelector("#leftover");
  const counterpart = (node) => fresh.querySelector(`#${CSS.escape(node.id)}`);
  for (const node of all("[data-keep], [data-figure]", page)) {
    const twin = counterpart(node);
    if (node.dataset.figure) {
      if (!twin) continue;
      node.dataset.figure = twin.dataset.figure;
      twin.replaceWith(node);
    } else if (node.open || edited(node) || node.matches("form:focus-within")) {
      if (twin) {
        const hidden = all("[type=hidden]", twin);
        all("[type=hidden]", node).forEach((field, place) => (field.value = hidden[place].value));
        twin.replaceWith(node);
      } else if (node.open && edited(node)) {
        leftover.append(node);
        leftover.hidden = false;
      }
    }
  }
  const scrolled = all("[data-scroll]", page).map((node) => [node.id, node.scrollLeft]);
  const link = focused.getAttribute?.("href");
  const { scrollX, scrollY } = window;
  page.replaceWith(fresh);
  window.scrollTo(scrollX, scrollY);
  for (const [id, left] of scrolled) byId(id)?.scrollTo(left, 0);
  const again = focused.isConnected ? focused : link && all("a").find((anchor) => anchor.getAttribute("href") === link);
  if (again) again.focus({ preventScroll: true });
  drawCharts();
}

async function refresh() {
  const request = ++latestRequest;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (reply.redirected) return location.reload();
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (request !== latestRequest) return;
    failed = false;
    // Moving a field would cut an input method short, and moving a button would swallow its click.
    if (!composing && !pressed && !document.activeElement.matches("select")) {
      document.title = fresh.title;
      replacePage(document.adoptNode(fresh.getElementById("page")));
      refreshedAt = Date.now();
    }
  } catch {
    failed = true;
  }
  showAge();
}

async function send(form) {
  const button = form.querySelector("button"), problem = form.querySelector("output");
  button.disabled = true;
  problem.value = "";
  try {
    const body = new URLSearchParams(new FormData(form));
    const headers = { Accept: "application/json" };
    const reply = await fetch(form.action, { method: "POST", body, headers, signal: AbortSignal.timeout(3 * PATIENCE_MS) });
    if (!reply.ok) return void (problem.value = (await reply.json()).detail);
    form.reset();
    for (const field of all("[data-edited]", form)) delete field.dataset.edited;
    form.closest("details")?.removeAttribute("open");
    await refresh();
  } catch {
    problem.value = "No answer came, so this may not have been done.";
  } finally {
    button.disabled = false;
  }
}

// A slow answer, such as an explanation, is fetched only when its section is opened.
async function load(details) {
  const target = details.querySelector("div");
  target.textContent = "Working it out…";
  try {
    const page = new DOMParser().parseFromString(await (await fetch(details.dataset.load)).text(), "text/html");
    target.replaceChildren(...page.querySelector("#answer").childNodes);
  } catch {
    target.textContent = "No answer came. Close this and open it to try again.";
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-action]")) return;
  event.preventDefault();
  send(event.target);
});
document.addEventListener("click", ({ target }) => {
  const details = target.closest("summary")?.parentElement;
  if (!details || details.open) return;
  if (details.dataset.load) load(details);
  else setTimeout(() => details.querySelector("input:not([type=hidden])")?.focus());
});
document.addEventListener("input", ({ target }) => (target.dataset.edited = "yes"));
document.addEventListener("compositionstart", () => (composing = true));
document.addEventListener("compositionend", () => (composing = false));
document.addEventListener("pointerdown", () => (pressed = true));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) document.addEventListener(name, () => (pressed = false));

drawCharts();
if (document.body.hasAttribute("data-live")) {
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  setInterval(showAge, 1000);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
