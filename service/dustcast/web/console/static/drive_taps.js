// What the driver's phone keeps: the last sheet, and the taps that the service has not yet taken.
"use strict";

// Some chat apps' browsers refuse storage. Things are then kept for as long as the page is open.
const unstored = new Map();
const phone = {
  get(name) {
    try {
      return unstored.get(name) ?? JSON.parse(localStorage.getItem(name));
    } catch {
      return null;
    }
  },
  set(name, value) {
    try {
      localStorage.setItem(name, JSON.stringify(value));
      unstored.delete(name);
    } catch {
      unstored.set(name, value);
    }
  },
};

// They are kept by truck, so that a new link sends what a revoked one could not.
const taps = {
  of: (truck) => phone.get(`taps ${truck}`) ?? [],
  add(truck, tap) {
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    phone.set(`taps ${truck}`, [...taps.of(truck), { ...tap, id, madeAt: Date.now() }]);
  },
  remove(truck, id) {
    phone.set(`taps ${truck}`, taps.of(truck).filter((tap) => tap.id !== id));
  },
};
