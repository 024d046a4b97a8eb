// The user's lines and commands. They go one at a time, so that each answer has one line to belong
// to, and one that came too soon is sent again.

import { MAX_MESSAGE_BYTES, Rank } from "./protocol.js";

const RETRY_MS = 800;
const MAX_TRIES = 40;
const ANSWER_MS = 15_000;
/** A command need not have an answer, so the next line waits no longer than this. */
const COMMAND_MS = 1500;
/** In characters, by rank. */
const LONGEST = [128, 128, 512, Infinity];
const LOGIN = /^\/(pass|modlogin|adminlogin)\s/i;
const WHISPER = /^\/(tell|t|msg|whisper|w)\s/i;
const TOO_SOON = /^Your (line|command) was dropped: (slow down|too many people)/;

/** @typedef {import("./text.js").Text} Text */
/**
 * The server's answer, or else why the line may not have arrived.
 * @typedef {{ answer?: Text, failure?: string }} Outcome
 */
/** @typedef {{ line: string, tries: number, sent?: number, due: number, end: (outcome: Outcome) => void }} Entry */

/**
 * A line as it may be shown: a command may hold a password.
 * @param {string} line
 */
export const masked = (line) => line.replace(/^(\/\S*)\s.*/s, "$1 …");

export class Outbox {
  /** @type {Entry[]} */
  #entries = [];

  /**
   * @param {import("./connection.js").Connection} connection
   * @param {{ id?: number, rank: number }} player
   */
  constructor(connection, player) {
    this.connection = connection;
    this.player = player;
  }

  get lines() {
    return this.#entries.map(({ line }) => line);
  }

  /** Whether the server has asked for a slower pace. */
  get isSlowed() {
    return this.#entries[0]?.due > 0;
  }

  /**
   * Why a line cannot be sent, if it cannot.
   * @param {string} line
   */
  refusal(line) {
    if (this.player.id === undefined) return "You are not connected.";
    const length = [...line].length;
    const longest = LONGEST[/^\/adminlogin\s/i.test(line) ? Rank.ADMIN : this.player.rank];
    if (length > longest) return `That is too long: it has ${length} characters, and the server takes ${longest}.`;
    const isHuge = new TextEncoder().encode(line).length >= MAX_MESSAGE_BYTES;
    return isHuge ? "That is too long: the server takes 32 KiB." : undefined;
  }

  /**
   * @param {string} line
   * @returns {Promise<Outcome>}
   */
  send(line) {
    const failure = this.refusal(line);
    if (failure) return Promise.resolve({ failure });
    return new Promise((end) => {
      this.#entries.push({ line, tries: 0, due: 0, end });
      this.tick();
    });
  }

  tick() {
    const [entry, now] = [this.#entries[0], performance.now()];
    if (!entry || this.connection.isSilent) return;
    if (entry.sent === undefined) {
      if (now < entry.due) return;
      entry.sent = now;
      this.connection.send(`${entry.line}\n`);
    } else if (entry.line.startsWith("/") && !LOGIN.test(entry.line)) {
      if (this.connection.heard - entry.sent > COMMAND_MS) this.#end({});
    } else if (this.connection.heard - entry.sent > ANSWER_MS) {
      this.#end({ failure: "The server did not answer." });
    }
  }

  /**
   * Returns whether the text has been dealt with, and need not be shown.
   * @param {Text} text
   */
  hear(text) {
    const entry = this.#entries[0];
    if (entry?.sent === undefined || text.refusedEdit) return false;
    const isCommand = entry.line.startsWith("/");
    if (text.kind !== "error") {
      const isReply = LOGIN.test(entry.line) ? text.passwordType : text.kind !== "chat";
      if (isCommand ? isReply : text.from === this.player.id) this.#end({ answer: text });
      return false;
    }
    if (TOO_SOON.test(text.text) && ++entry.tries < MAX_TRIES) {
      entry.sent = undefined;
      entry.due = performance.now() + RETRY_MS;
      return true;
    }
    // A slow command of the history may fail while a later line is under way.
    if (!isCommand && text.text.startsWith("History:")) return false;
    const isDropped = !isCommand || WHISPER.test(entry.line) || text.text.startsWith("Your command was dropped");
    this.#end(isDropped ? { failure: text.text } : { answer: text });
    return isDropped;
  }

  /** @param {Outcome} outcome */
  #end(outcome) {
    this.#entries.shift()?.end(outcome);
    this.tick();
  }

  /** Nothing is kept for the next connection, on which an id may be another player's. */
  abandon() {
    for (const { sent, end } of this.#entries.splice(0)) {
      end({ failure: `The connection was lost${sent === undefined ? "" : " before the server answered"}.` });
    }
  }
}
