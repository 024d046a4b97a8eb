// Leaving with work unsent: the browser asks first, and a reload in the same tab goes on sending.

import { socketUrl } from "./address.js";

const KEY = `waiting for ${socketUrl}`;

/** @typedef {import("./render.js").Spot} Spot */

/**
 * Returns the pixels that waited when this tab last left the world.
 * @param {() => boolean} isBusy
 * @param {() => Iterable<Spot>} waiting
 * @returns {Spot[]}
 */
export function guardLeaving(isBusy, waiting) {
  addEventListener("beforeunload", (event) => isBusy() && event.preventDefault());
  try {
    const left = JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
    addEventListener("pageshow", () => sessionStorage.removeItem(KEY));
    addEventListener("pagehide", () => sessionStorage.setItem(KEY, JSON.stringify([...waiting()])));
    return left;
  } catch {
    return []; // The user allows no storage, and has been asked all the same.
  }
}
