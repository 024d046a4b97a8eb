// The lines in the middle: one for each thing that is wrong for as long as it is, and a passing warning.

import { setText, show } from "./dom.js";

const WARNING_MS = 2000;
const WARNING_MS_A_CHARACTER = 50;

/** @typedef {"connection" | "view" | "warning"} Topic */

export class Notice {
  /** @type {Record<Topic, string>} */
  #lines = { connection: "", view: "", warning: "" };
  #timer = 0;

  /** @type {(topic: Topic, text: string) => void} */
  set = (topic, text) => {
    this.#lines[topic] = text;
    const lines = [...new Set(Object.values(this.#lines))].filter(Boolean);
    setText("notice", lines.join("\n"));
    show("notice", lines.length > 0);
  };

  /** @param {string} text */
  warn = (text) => {
    this.set("warning", text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.set("warning", ""), WARNING_MS + WARNING_MS_A_CHARACTER * text.length);
  };
}
