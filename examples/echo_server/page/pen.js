// The user's own pixels. Each shows as waiting until the server confirms it. It is sent when the
// quota allows, outlasts a lost connection, and is taken back only with a word.

import { clamp } from "./camera.js";
import { counted } from "./dom.js";
import { key } from "./layer.js";
import { setPixel } from "./protocol.js";

/** So many seconds of the quota may wait, within these numbers of pixels. */
const BACKLOG_SECONDS = 120;
const MIN_BACKLOG = 16;
const MAX_BACKLOG = 16_384;
const MAX_UNCONFIRMED = 2048;
/** A pixel is judged this long after the first message that comes this long after it was sent. */
const CONFIRM_MS = 750;
const TRIES = 2;
/** The server confirms a pixel before it saves it, so a crash within this time may lose it. */
const SAVE_MS = 1000;
/** The server gives each reason once in 5 s, so one stands for the refusals that follow it. */
const REASON_MS = 9000;

/** @typedef {import("./render.js").Spot} Spot */
/** @typedef {Spot & { tries: number, sent?: number, deadline?: number }} Mark */

/**
 * @typedef {object} Desk
 * @property {import("./layer.js").Layer} chunks
 * @property {import("./cursor.js").Cursor} cursor
 * @property {import("./quota.js").Quota} quota
 * @property {import("./connection.js").Connection} connection
 * @property {(x: number, y: number) => string | undefined} obstacle why a pixel cannot be drawn
 * @property {(text: string) => void} warn
 * @property {(text: string) => void} report warns, and leaves a line in the log
 */

export class Pen {
  color = 0;
  /**
   * A finger's stroke, which may yet turn out to be a pinch.
   * @type {Map<number, Mark>}
   */
  #draft = new Map();
  /** @type {Map<number, Mark>} */
  #queued = new Map();
  /** @type {Map<number, Mark>} */
  #sent = new Map();
  /** A stroke that met the limit stays stopped. To go on as room comes would leave dots. */
  #isStopped = false;
  /** After that no stroke starts until half the room is free, or each would leave a stub. */
  #isFull = false;
  #refusal = { reason: "", at: -Infinity };
  #lastHurried = -Infinity;
  #lastConfirmed = -Infinity;
  #loss = { pixels: 0, words: "" };

  /** @param {Desk} desk */
  constructor(desk) {
    this.desk = desk;
  }

  get waiting() {
    return this.#sent.size + this.#queued.size + this.#draft.size;
  }

  get hasJustDrawn() {
    return performance.now() - this.#lastConfirmed < SAVE_MS;
  }

  /** All that wait, oldest first. They are drawn over the world, and never into it. */
  *marks() {
    for (const marks of [this.#sent, this.#queued, this.#draft]) yield* marks.values();
  }

  /**
   * Adds to the stroke.
   * @type {(from: number[], to: number[]) => void}
   */
  line = (from, to) => {
    const [x, y, endX, endY] = [...from, ...to].map(Math.floor);
    // From afar a line has millions of pixels, and none can be drawn.
    const steps = Math.min(Math.max(Math.abs(endX - x), Math.abs(endY - y)), 2 * MAX_BACKLOG);
    let refusal;
    for (let step = 0; step <= steps && !this.#isStopped; step++) {
      const part = step / Math.max(steps, 1);
      refusal = this.#mark(Math.round(x + (endX - x) * part), Math.round(y + (endY - y) * part)) ?? refusal;
    }
    if (refusal) this.desk.warn(refusal);
  };

  /**
   * Returns why the pixel cannot be drawn, if it cannot.
   * @type {(x: number, y: number) => string | undefined}
   */
  #mark = (x, y) => {
    const { chunks, obstacle, quota } = this.desk;
    const [at, refusal] = [key(x, y), obstacle(x, y)];
    const mark = this.#draft.get(at) ?? this.#queued.get(at) ?? this.#sent.get(at);
    if (refusal || (mark?.color ?? chunks.pixel(x, y)) === this.color) return refusal;
    const most = clamp(quota.perSecond * BACKLOG_SECONDS, MIN_BACKLOG, MAX_BACKLOG);
    this.#isStopped = this.#isFull = this.waiting >= (this.#isFull ? most / 2 : most);
    if (this.#isStopped) return "The stroke stops here: too many pixels are waiting to be sent.";
    this.#draft.set(at, { x, y, color: this.color, tries: 0 });
    return undefined;
  };

  /** Lets the stroke so far be sent. */
  commit = () => {
    this.queue(this.#draft.values());
    this.#draft.clear();
    this.#flush();
  };

  /** Ends the stroke, and drops what was not committed. */
  lift = () => {
    this.#draft.clear();
    this.#isStopped = false;
  };

  /** @param {Iterable<Spot>} spots */
  queue(spots) {
    for (const { x, y, color } of spots) this.#queued.set(key(x, y), { x, y, color, tries: 0 });
  }

  /** Drops all that has not been sent. */
  discard() {
    this.desk.warn(`Discarded ${counted(this.#queued.size, "pixel")}.`);
    this.#queued.clear();
  }

  /** @type {(x: number, y: number, color: number) => void} */
  confirm = (x, y, color) => {
    this.#lastConfirmed = performance.now();
    for (const marks of [this.#sent, this.#queued]) {
      const mark = marks.get(key(x, y));
      if (mark?.color === color && mark.sent !== undefined) marks.delete(key(x, y));
    }
  };

  /** @param {import("./text.js").Text} text */
  hear({ refusedEdit }) {
    if (refusedEdit?.includes("your quota")) {
      this.#lastHurried = performance.now();
      this.desk.quota.empty();
    } else if (refusedEdit) {
      this.#refusal = { reason: refusedEdit, at: performance.now() };
    }
  }

  /** Does what is due. Returns whether fewer pixels wait. */
  tick() {
    const [before, now] = [this.waiting, performance.now()];
    const reason = now - this.#refusal.at < REASON_MS ? this.#refusal.reason : "";
    const wasHurried = now - this.#lastHurried < REASON_MS;
    let lost = 0;
    for (const [at, mark] of this.#sent) {
      if (this.desk.connection.heard - (mark.sent ?? 0) > CONFIRM_MS) mark.deadline ??= now + CONFIRM_MS;
      if (now < (mark.deadline ?? Infinity)) continue;
      this.#sent.delete(at);
      // A pixel that changes nothing is not announced.
      if (this.desk.chunks.pixel(mark.x, mark.y) === mark.color || this.#queued.has(at)) continue;
      if (!reason && (wasHurried || ++mark.tries < TRIES)) this.#queued.set(at, mark);
      else lost++;
    }
    this.#tellOfLoss(lost, reason);
    this.#flush();
    return this.waiting < before;
  }

  /**
   * Keeps count while pixels wait, so that a refused stroke leaves one line in the log.
   * @type {(more: number, reason: string) => void}
   */
  #tellOfLoss = (more, reason) => {
    const loss = this.#loss;
    if (more > 0) {
      const pixels = counted((loss.pixels += more), "pixel");
      loss.words = reason ? `The server refused ${pixels}: ${reason}.` : `The server did not confirm ${pixels}.`;
      this.desk.warn(loss.words);
    }
    if (loss.pixels === 0 || this.waiting > 0) return;
    loss.pixels = 0;
    this.desk.report(loss.words);
  };

  #flush() {
    const { connection, cursor, quota } = this.desk;
    // A server that was held up reads them all at once, and then its bucket must hold them.
    const most = quota.seconds === 0 ? MAX_UNCONFIRMED : Math.min(quota.amount, MAX_UNCONFIRMED);
    for (const [at, mark] of this.#queued) {
      if (connection.isSilent || quota.left < 1 || this.#sent.size >= most) return;
      quota.spend();
      cursor.reach(mark.x, mark.y, mark.color);
      connection.send(setPixel(mark.x, mark.y, mark.color));
      this.#queued.delete(at);
      this.#sent.set(at, { ...mark, sent: performance.now(), deadline: undefined });
    }
  }

  /** What the lost connection did not confirm is sent first on the next. */
  rewind() {
    this.#queued = new Map([...this.#sent, ...this.#queued]);
    this.#sent.clear();
  }
}
