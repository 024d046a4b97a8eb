// The keyboard.

import { focusWorld } from "./dom.js";

const PAN = 64;

/**
 * @typedef {object} KeyActions
 * @property {(tool: import("./toolbar.js").Tool) => void} setTool
 * @property {() => void} use the tool, in the middle
 * @property {() => void} fit
 * @property {() => void} escape
 * @property {() => void} aim at the middle
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./camera.js").Camera} camera
 * @param {KeyActions} actions
 */
export function listenToKeys(canvas, camera, actions) {
  addEventListener("keydown", (event) => {
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target instanceof HTMLInputElement && target.type !== "color") {
      if (event.key !== "Escape") return;
      if (target.id !== "say") actions.escape();
      focusWorld();
      return;
    }
    const step = event.shiftKey ? camera.zoom : PAN;
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      arrowleft: () => camera.pan(-step, 0),
      arrowright: () => camera.pan(step, 0),
      arrowup: () => camera.pan(0, -step),
      arrowdown: () => camera.pan(0, step),
      "+": () => camera.glideBy(2),
      "=": () => camera.glideBy(2),
      "-": () => camera.glideBy(0.5),
      0: () => camera.moveTo(0, 0),
      f: actions.fit,
      m: () => actions.setTool("move"),
      d: () => actions.setTool("draw"),
      w: () => actions.setTool("who"),
      escape: actions.escape,
      enter: target === canvas || target === document.body ? actions.use : undefined,
    };
    // A browser that fills in a password sends this event with no key.
    const action = keys[event.key?.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    actions.aim();
    action();
  });
}
