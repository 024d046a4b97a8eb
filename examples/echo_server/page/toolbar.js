// The tools and the colours.

import { element, focusWorld, make, onClick, show } from "./dom.js";
import { colorFromHex } from "./protocol.js";

/** @typedef {"move" | "draw" | "who"} Tool */

/** @type {Tool[]} */
const TOOLS = ["move", "draw", "who"];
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

export class Toolbar {
  /** @type {Tool} */
  tool = "move";
  #picker = element("color", HTMLInputElement);

  /**
   * @param {import("./pen.js").Pen} pen
   * @param {Record<string, () => void>} buttons what the other buttons do, by their ids
   */
  constructor(pen, buttons) {
    this.pen = pen;
    for (const [name, hex] of Object.entries(PALETTE)) {
      const swatch = make("button", { title: name, value: hex, onclick: () => this.#pick(hex) });
      swatch.style.background = hex;
      this.#picker.before(swatch);
    }
    this.#picker.addEventListener("input", () => this.#pick(this.#picker.value));
    for (const tool of TOOLS) onClick(tool, () => this.setTool(tool));
    for (const [id, action] of Object.entries(buttons)) {
      onClick(id, (event) => {
        action();
        // Somebody who came here by the keyboard may want to press it again.
        if (event.detail > 0) focusWorld();
      });
    }
    this.#pick(this.#picker.value);
    this.setTool("move");
  }

  /**
   * Gives the keys back to the world too, so that Enter uses the tool.
   * @param {Tool} tool
   */
  setTool = (tool) => {
    if (element(tool, HTMLElement).hidden) return;
    this.tool = document.body.dataset.tool = tool;
    for (const id of TOOLS) element(id, HTMLElement).setAttribute("aria-pressed", String(id === tool));
    if (document.activeElement !== this.#picker) focusWorld();
    else this.#picker.addEventListener("change", focusWorld, { once: true });
  };

  /** @param {boolean} isStaff */
  offerWho(isStaff) {
    show("who", isStaff);
    if (!isStaff && this.tool === "who") this.setTool("move");
  }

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
