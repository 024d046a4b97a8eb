// A WebSocket that opens again by itself, and notices when its server stops answering.

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
/** A connection that lasts this long was sound, so the next retry comes quickly. */
const SOUND_MS = 5000;
/** The close code of a kick or a refusal, whose reason should stay long enough to be read. */
const POLICY = 1008;
/** A page cannot ping. After so long without a message, it asks for something. */
const QUIET_MS = 2000;
/** How long after that it asks in another way, warns, and gives the socket up. */
const INSIST_MS = 1000;
const SILENT_MS = 2500;
const DEAD_MS = 30_000;

/**
 * @typedef {object} Listener
 * @property {(message: ArrayBuffer | string) => void} message
 * @property {(reason: string) => void} close
 * @property {(insists: boolean) => void} probe sends something that the server will answer
 */

export class Connection {
  /** When the last message came. */
  heard = 0;
  /** @type {WebSocket | undefined} */
  #socket;
  #opened = Infinity;
  #retryMs = FIRST_RETRY_MS;
  /** @type {{ sent: number, hasInsisted: boolean } | undefined} */
  #probe;

  /**
   * @param {string} url
   * @param {Listener} on
   */
  constructor(url, on) {
    this.url = url;
    this.on = on;
  }

  open() {
    const socket = (this.#socket = new WebSocket(this.url));
    this.heard = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => (this.#opened = performance.now());
    socket.onmessage = (event) => {
      this.heard = performance.now();
      this.#probe = undefined;
      this.on.message(event.data);
    };
    socket.onclose = (event) => this.#end(event.reason, event.code);
  }

  /** @type {(reason: string, code?: number) => void} */
  #end = (reason, code) => {
    if (performance.now() - this.#opened > SOUND_MS) this.#retryMs = FIRST_RETRY_MS;
    if (code === POLICY) this.#retryMs = LAST_RETRY_MS;
    // The spread keeps a restarted server from getting everyone back at once.
    setTimeout(() => this.open(), this.#retryMs * (0.5 + Math.random()));
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
    this.#socket = this.#probe = undefined;
    this.#opened = Infinity;
    this.on.close(reason);
  };

  /** @param {import("./protocol.js").Packet | string} message */
  send = (message) => {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(message);
  };

  /** Counted from the probe, since the timers of a hidden tab may sleep for a minute. */
  get #waitedMs() {
    return this.#probe ? performance.now() - this.#probe.sent : 0;
  }

  get isSilent() {
    return this.#waitedMs > SILENT_MS;
  }

  tick() {
    if (!this.#socket || performance.now() - this.heard < QUIET_MS) return;
    if (!this.#probe) {
      this.#probe = { sent: performance.now(), hasInsisted: false };
      this.on.probe(false);
    } else if (this.#waitedMs > INSIST_MS && !this.#probe.hasInsisted) {
      this.#probe.hasInsisted = true;
      this.on.probe(true);
    } else if (this.#waitedMs > DEAD_MS) {
      this.drop("the server did not answer");
    }
  }

  /**
   * Ends the socket now. Its close event would wait for the server.
   * @param {string} reason
   */
  drop(reason) {
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#end(reason);
  }
}
