// Text for scripts, from the catalogue. The page carries the translations for its own language.
"use strict";

const translations = JSON.parse(document.getElementById("words").textContent);

function say(message, values = {}) {
  return (translations[message] ?? message).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
