// The chat box: the log, the lines that wait to be sent, and the field.

import { element, make, onClick, onSubmit, setText, show } from "./dom.js";
import { masked } from "./outbox.js";

const MAX_LINES = 200;
/** While somebody reads back, the oldest lines stay until there are this many. */
const MAX_LINES_WHILE_READ = 2000;

export class Chat {
  #log = element("log", HTMLOListElement);
  #input = element("say", HTMLInputElement);

  /**
   * @param {import("./player.js").Player} player
   * @param {(text: string) => void} warn
   */
  constructor(player, warn) {
    this.player = player;
    this.warn = warn;
    onSubmit("chat", () => this.#submit());
    onClick("newer", () => this.#showNewest());
    let follows = true;
    this.#log.addEventListener("scroll", () => {
      follows = this.#isAtEnd;
      if (follows) show("newer", false);
    });
    // A phone's keyboard makes the log shorter, which would look like reading back.
    new ResizeObserver(() => follows && this.#showNewest()).observe(this.#log);
  }

  async #submit() {
    const line = this.#input.value.trim();
    if (!line) return;
    const refusal = this.player.outbox.refusal(line);
    if (refusal) return this.warn(refusal);
    this.#input.value = "";
    this.#showNewest();
    const { failure } = await this.player.say(line);
    if (!failure) return;
    const onclick = () => {
      this.#input.value = `${line} ${this.#input.value}`.trim();
      this.#input.focus();
    };
    const again = make("button", { type: "button", onclick }, "Edit");
    this.#append(make("li", { className: "error" }, make("s", {}, masked(line)), ` ${failure} `, again));
    this.warn(failure);
  }

  /** @param {import("./text.js").Text} message */
  add({ kind, speaker, text }) {
    const name = speaker === undefined ? [] : [make("b", {}, `${speaker}: `)];
    if (text) this.#append(make("li", { className: kind }, ...name, text));
  }

  showWaiting() {
    const { lines, isSlowed } = this.player.outbox;
    const heading = isSlowed ? "Waiting, since the server limits how fast you chat:" : "Sending:";
    setText("unsent", lines.length > 0 ? [heading, ...lines.map(masked)].join("\n") : "");
  }

  get #isAtEnd() {
    return this.#log.scrollHeight - this.#log.scrollTop - this.#log.clientHeight < 4;
  }

  #showNewest() {
    this.#log.scrollTop = this.#log.scrollHeight;
  }

  /** @param {HTMLLIElement} line */
  #append(line) {
    const follows = this.#isAtEnd;
    this.#log.append(line);
    while (this.#log.childElementCount > (follows ? MAX_LINES : MAX_LINES_WHILE_READ)) {
      this.#log.firstElementChild?.remove();
    }
    if (follows) this.#showNewest();
    show("newer", !follows);
  }
}
