// The user's own pixels. Each shows at once, is sent when the quota allows, and is taken back
// unless the server confirms it.

import { key } from "./layer.js";
import { Rank, setPixel } from "./protocol.js";

const CONFIRM_MS = 2000;
const MAX_PENDING = 256;
/** The server's bucket is ahead of this one by a margin, so that uneven delays lose no pixel. */
const QUOTA_MARGIN = 0.9;

/** @typedef {{ x: number, y: number, color: number, sent?: number }} Mark */

export class Pen {
  color = 0;
  rank = Rank.NONE;
  /**
   * Unconfirmed pixels, oldest first. They are drawn over the world, and never into it.
   * @type {Map<number, Mark>}
   */
  pending = new Map();
  #bucket = { size: 0, perMs: 0, tokens: 0, filled: 0 };

  /**
   * @param {import("./layer.js").Layer} chunks
   * @param {import("./cursor.js").Cursor} cursor
   * @param {(packet: import("./protocol.js").Packet) => void} send
   * @param {(text: string) => void} warn
   */
  constructor(chunks, cursor, send, warn) {
    this.cursor = cursor;
    this.chunks = chunks;
    this.send = send;
    this.warn = warn;
  }

  /** @type {import("./protocol.js").Handlers["quota"]} */
  setQuota = (amount, seconds) => {
    const size = Math.ceil(amount * QUOTA_MARGIN);
    const perMs = seconds === 0 ? Infinity : (amount * QUOTA_MARGIN) / (seconds * 1000);
    this.#bucket = { size, perMs, tokens: 0, filled: performance.now() };
  };

  /** @type {(from: number[], to: number[]) => void} */
  line = (from, to) => {
    const [x, y, endX, endY] = [...from, ...to].map(Math.floor);
    const steps = Math.max(Math.abs(endX - x), Math.abs(endY - y));
    for (let step = 0; step <= steps; step++) {
      const part = step / Math.max(steps, 1);
      const refusal = this.#mark(Math.round(x + (endX - x) * part), Math.round(y + (endY - y) * part));
      if (refusal) this.warn(refusal);
    }
    this.#flush();
  };

  /**
   * Returns why the pixel cannot be drawn, if it cannot.
   * @type {(x: number, y: number) => string | undefined}
   */
  #mark = (x, y) => {
    const shown = this.pending.get(key(x, y))?.color ?? this.chunks.pixel(x, y);
    if (this.rank === Rank.NONE) return "You cannot draw now.";
    if (shown === undefined) return "This part has not loaded. Zoom in to draw.";
    if (shown === this.color) return undefined;
    if (this.rank < Rank.MODERATOR && this.chunks.isLocked(x >> 4, y >> 4)) {
      return "This chunk is protected.";
    }
    if (this.pending.size >= MAX_PENDING) return "That is faster than the server allows.";
    this.pending.set(key(x, y), { x, y, color: this.color });
    return undefined;
  };

  /** @type {(x: number, y: number, color: number) => void} */
  confirm = (x, y, color) => {
    const mark = this.pending.get(key(x, y));
    if (mark?.sent !== undefined && mark.color === color) this.pending.delete(key(x, y));
  };

  /** Does what is due. Returns whether it took a pixel back. */
  tick() {
    const before = this.pending.size;
    for (const [at, { x, y, color, sent = Infinity }] of this.pending) {
      if (performance.now() - sent < CONFIRM_MS) continue;
      this.pending.delete(at);
      // A pixel that changes nothing is not announced.
      if (this.chunks.pixel(x, y) !== color) this.warn("The server did not take a pixel.");
    }
    this.#flush();
    return this.pending.size < before;
  }

  #flush() {
    for (const mark of this.pending.values()) {
      if (mark.sent !== undefined) continue;
      if (!this.#spend()) return;
      this.cursor.reach(mark.x, mark.y, mark.color);
      this.send(setPixel(mark.x, mark.y, mark.color));
      mark.sent = performance.now();
    }
  }

  #spend() {
    const [bucket, now] = [this.#bucket, performance.now()];
    if (this.rank === Rank.ADMIN || bucket.perMs === Infinity) return true;
    bucket.tokens = Math.min(bucket.size, bucket.tokens + (now - bucket.filled) * bucket.perMs);
    bucket.filled = now;
    if (bucket.tokens < 1) return false;
    bucket.tokens--;
    return true;
  }

  /** Gives up all that is pending, when the connection is lost. */
  reset() {
    this.pending.clear();
    this.rank = Rank.NONE;
  }
}
