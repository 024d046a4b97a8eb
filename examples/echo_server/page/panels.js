// Everything on the page but the canvas. Text enters the page only as text nodes.

import { Rank, colorFromHex } from "./protocol.js";

/** @typedef {import("./input.js").Tool} Tool */

const MAX_CHAT_LINES = 200;
const WARNING_MS = 2500;
const PALETTE = {
  black: "#000000",
  grey: "#8b9bb4",
  white: "#ffffff",
  red: "#e43b44",
  orange: "#f77622",
  yellow: "#fee761",
  green: "#63c74d",
  forest: "#265c42",
  sky: "#2ce8f5",
  blue: "#0069db",
  purple: "#8a3fb8",
  pink: "#f6959a",
  brown: "#8a5238",
};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/** @type {(id: string, text: string) => void} */
export const setText = (id, text) => {
  const target = element(id, HTMLElement);
  if (target.textContent !== text) target.textContent = text;
};

/** @param {import("./loader.js").Stats} stats */
export function showStats(stats) {
  for (const name of /** @type {const} */ (["chunks", "tiles", "messages", "bytes"])) {
    setText(name, stats[name].toLocaleString("en"));
  }
  setText("time", `${Math.round(stats.milliseconds).toLocaleString("en")} ms`);
}

/** The line in the middle: a lasting status, or else a passing warning. */
export class Notice {
  #status = "";
  #timer = 0;

  /** @param {string} text */
  set status(text) {
    this.#status = text;
    setText("notice", text);
  }

  /** @param {string} text */
  warn = (text) => {
    if (this.#status) return;
    setText("notice", text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => setText("notice", this.#status), WARNING_MS);
  };
}

export class Chat {
  #log = element("log", HTMLOListElement);
  #input = element("say", HTMLInputElement);

  /** @param {(line: string) => boolean} say returns whether the line was sent */
  constructor(say) {
    element("chat", HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      const line = this.#input.value.trim();
      if (line && say(line)) this.#input.value = "";
    });
  }

  /** @param {number} rank */
  set rank(rank) {
    this.#input.maxLength = rank < Rank.MODERATOR ? 128 : 512;
  }

  /** @param {{ nick?: string, text: string }} message */
  add({ nick, text }) {
    if (text === "") return; // an action that is meant for the official client
    const line = document.createElement("li");
    if (nick === undefined) line.className = "server";
    else line.append(Object.assign(document.createElement("b"), { textContent: `${nick}: ` }));
    line.append(text);
    this.#log.append(line);
    if (this.#log.childElementCount > MAX_CHAT_LINES) this.#log.firstElementChild?.remove();
    this.#log.scrollTop = this.#log.scrollHeight;
  }
}

export class Toolbar {
  /** @type {Tool} */
  tool = "move";
  #picker = element("color", HTMLInputElement);

  /**
   * @param {import("./camera.js").Camera} camera
   * @param {import("./pen.js").Pen} pen
   */
  constructor(camera, pen) {
    this.pen = pen;
    for (const [name, hex] of Object.entries(PALETTE)) {
      const swatch = Object.assign(document.createElement("button"), { title: name, value: hex });
      swatch.style.background = hex;
      swatch.addEventListener("click", () => this.#pick(hex));
      element("palette", HTMLElement).append(swatch);
    }
    this.#picker.addEventListener("input", () => this.#pick(this.#picker.value));
    for (const [id, action] of Object.entries({
      move: () => this.setTool("move"),
      draw: () => this.setTool("draw"),
      in: () => camera.zoomBy(2),
      out: () => camera.zoomBy(0.5),
    })) {
      element(id, HTMLButtonElement).addEventListener("click", action);
    }
    this.#pick(this.#picker.value);
    this.setTool("move");
  }

  /** @param {Tool} tool */
  setTool = (tool) => {
    this.tool = document.body.dataset.tool = tool;
    for (const id of ["move", "draw"]) {
      element(id, HTMLElement).setAttribute("aria-pressed", String(id === tool));
    }
  };

  /** @param {string} hex */
  #pick(hex) {
    this.#picker.value = hex;
    this.pen.color = colorFromHex(hex);
    for (const swatch of element("palette", HTMLElement).querySelectorAll("button")) {
      swatch.setAttribute("aria-pressed", String(swatch.value === hex));
    }
    this.setTool("draw");
  }
}
