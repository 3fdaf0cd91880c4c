// A service worker that keeps the driver's page, so that it can be reloaded with no signal. The page holds no route.
"use strict";

const PAGE = "/drive", PATIENCE = 5000;

async function fresh(request) {
  const reply = await fetch(request);
  if (reply.status >= 500) throw new Error(reply.statusText);
  if (reply.ok) await (await caches.open(PAGE)).put(PAGE, reply.clone());
  return reply;
}

async function freshOrKept(request) {
  const kept = await caches.match(PAGE);
  if (!kept) return fresh(request);
  return Promise.race([fresh(request).catch(() => kept), new Promise((done) => setTimeout(done, PATIENCE, kept))]);
}

addEventListener("install", (event) => event.waitUntil(fresh(PAGE)));
addEventListener("fetch", (event) => {
  if (event.request.mode === "navigate" && new URL(event.request.url).pathname === PAGE) event.respondWith(freshOrKept(event.request));
});
