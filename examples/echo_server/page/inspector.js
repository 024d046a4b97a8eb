// The moderator's panel: who drew a pixel, and rolling that author back. It only speaks the chat
// commands /who, /rollback and /unrollback.

import { element, focusWorld, make, onClick, onSubmit, setText, show } from "./dom.js";

const EDIT = /^(\d{4}-\S+Z) (#[0-9a-f]{6}) by (.+?)( \(player \d+\))?$/;
const HOUR_MS = 3_600_000;

/**
 * A span that reaches back past a time, with room for a clock that is a little off.
 * @param {Date} time
 */
function spanSince(time) {
  const hours = (Date.now() - time.getTime()) / HOUR_MS + 0.05;
  if (hours < 1 / 6) return "10m";
  return hours < 24 ? `${Math.ceil(hours)}h` : `${Math.ceil(hours / 24)}d`;
}

export class Inspector {
  /**
   * The pixel that the panel is open on.
   * @type {{ x: number, y: number } | undefined}
   */
  pixel;
  #edits = element("edits", HTMLOListElement);
  #span = element("span", HTMLInputElement);
  #author = "";
  /** The command whose preview is on show. Only that can be made. */
  #previewed = "";
  /**
   * The question that awaits its answer. `take` returns whether a line is that answer.
   * @type {{ take: (line: string) => boolean } | undefined}
   */
  #open;
  /** Whether lines that tell of edits belong to this panel's last /who. */
  #isListing = false;

  /**
   * @param {import("./player.js").Player} player
   * @param {() => void} onChange
   */
  constructor(player, onChange) {
    this.player = player;
    this.onChange = onChange;
    onClick("close", () => this.close());
    onSubmit("rollback", () => this.#preview());
    onClick("make", () => this.#make());
    this.#span.addEventListener("input", () => this.#update());
  }

  /** @type {(x: number, y: number) => void} */
  inspect = (x, y) => {
    if (this.#open) return setText("outcome", "Still waiting for the server's last answer…");
    this.pixel = { x, y };
    this.#author = "";
    this.#edits.replaceChildren();
    setText("pixel", `Pixel ${x}, ${y}`);
    show("inspector", true);
    this.#ask(`/who ${x} ${y}`, (line) => {
      if (!line.startsWith(`Pixel ${x},${y}`)) return false;
      this.#isListing = line.endsWith(":");
      setText("outcome", this.#isListing ? "" : "It has no recorded edits.");
      return true;
    });
    this.onChange();
  };

  close() {
    if (!this.pixel) return;
    this.pixel = undefined;
    show("inspector", false);
    focusWorld();
    this.onChange();
  }

  /** @type {(command: string, take: (line: string) => boolean) => Promise<void>} */
  #ask = async (command, take) => {
    const question = (this.#open = { take });
    this.#previewed = "";
    setText("outcome", "Waiting for the server…");
    this.#update();
    const { answer, failure } = await this.player.say(command);
    const refusal = answer?.kind === "error" ? answer.text : failure;
    if (!refusal || this.#open !== question) return;
    this.#fail(refusal.startsWith("Unknown command") ? "This server keeps no history." : refusal);
  };

  /** @param {string} reason */
  #fail(reason) {
    this.#open = undefined;
    setText("outcome", reason);
    this.#update();
  }

  onDisconnect() {
    if (this.#open) this.#fail("The connection was lost before the server answered. It may have done that, or not.");
  }

  /**
   * Returns whether the text was for this panel alone. What changes the world goes in the log too.
   * @param {import("./text.js").Text} text
   */
  hear({ speaker, text }) {
    if (speaker !== undefined) return false;
    const taken = text.split("\n").map((line) => this.#take(line));
    this.#update();
    return !taken.includes(false) && /^(Pixel|Preview|\d)/.test(text);
  }

  /** @param {string} line */
  #take(line) {
    const edit = this.#isListing && line.match(EDIT);
    if (edit) {
      this.#list(edit);
      return true;
    }
    if (line.startsWith("Pixel ")) this.#isListing = false;
    if (this.#open && line.startsWith("History:")) this.#fail(line);
    if (!this.#open?.take(line)) return false;
    this.#open = undefined;
    return true;
  }

  /** @param {RegExpMatchArray} edit */
  #list([, stamp, color, author, player = ""]) {
    const [time, swatch] = [new Date(stamp), make("i", { className: "swatch", title: color })];
    swatch.style.background = color;
    const onchange = () => {
      this.#author = author;
      this.#span.value = spanSince(time);
      this.#update();
    };
    const choice = make("input", { type: "radio", name: "author", disabled: /^rollback \d+$/.test(author), onchange });
    const words = make("span", {}, make("b", {}, author), player, make("small", {}, time.toLocaleString()));
    this.#edits.append(make("li", {}, make("label", {}, choice, swatch, words)));
    if (!this.#author && !choice.disabled) {
      choice.checked = true;
      onchange();
    }
  }

  get #command() {
    // A bare number would mean a player.
    const author = this.#author.replace(/^\d{1,9}$/, '"$&"');
    return `/rollback ${author} ${this.#span.value.replace(/\s/g, "")}`;
  }

  #preview() {
    const command = this.#command;
    this.#ask(`${command} preview`, (line) => {
      if (!line.startsWith("Preview:")) return false;
      this.#previewed = command;
      setText("outcome", line);
      return true;
    });
  }

  #make() {
    const author = this.#author;
    this.#ask(this.#previewed, (line) => {
      const [, done, number] = line.match(/^(Rollback (\d+): .*?\.)( |$)/) ?? [];
      if (!done) return false;
      const undo = make("button", { onclick: () => this.#undo(number, undo) }, `Undo rollback ${number} (${author})`);
      element("undos", HTMLElement).prepend(undo);
      setText("outcome", done);
      return true;
    });
  }

  /** @type {(number: string, button: HTMLElement) => void} */
  #undo = (number, button) =>
    void this.#ask(`/unrollback ${number}`, (line) => {
      if (!line.startsWith(`Rollback ${number} is undone`)) return false;
      button.remove();
      setText("outcome", line);
      return true;
    });

  #update() {
    if (this.#previewed && this.#previewed !== this.#command) {
      this.#previewed = "";
      setText("outcome", "");
    }
    show("rollback", this.#author !== "");
    element("controls", HTMLFieldSetElement).disabled = this.#open !== undefined;
    element("make", HTMLButtonElement).disabled = !this.#previewed;
  }
}
