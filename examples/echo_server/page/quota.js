// A copy of the server's token bucket for this player's pixels.

/** It stays this far behind the server's, so that uneven delays lose no pixel. */
const LAG_MS = 250;

export class Quota {
  amount = 0;
  /** 0 for no limit. */
  seconds = 1;
  /** What it holds, as the time that this takes to come. So it outlasts a change of the rate. */
  #heldMs = 0;
  #growsFrom = 0;

  /** @type {import("./protocol.js").Handlers["quota"]} */
  setRate = (amount, seconds) => {
    this.amount = amount;
    this.seconds = seconds;
  };

  empty() {
    this.#heldMs = 0;
    this.#growsFrom = performance.now() + LAG_MS;
  }

  get perSecond() {
    return this.seconds === 0 ? Infinity : this.amount / this.seconds;
  }

  get #levelMs() {
    return Math.min(this.#heldMs + Math.max(performance.now() - this.#growsFrom, 0), this.seconds * 1000);
  }

  /** The pixels that may be sent now. */
  get left() {
    // The small term keeps rounding from costing the last of a full bucket.
    return this.seconds === 0 ? Infinity : Math.floor((this.#levelMs * this.perSecond) / 1000 + 1e-6);
  }

  spend() {
    const level = this.#levelMs;
    // While the server's bucket was full, this one has caught up with it.
    const lag = level > this.seconds * 1000 - LAG_MS ? LAG_MS : 0;
    this.#heldMs = level - 1000 / this.perSecond;
    this.#growsFrom = Math.max(this.#growsFrom, performance.now() + lag);
  }
}
