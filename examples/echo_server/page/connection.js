// A WebSocket that opens again by itself.

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
/** A connection that lasts this long was sound, so the next retry comes quickly. */
const SOUND_MS = 5000;
/** The close code of a kick or a refusal, whose reason should stay long enough to be read. */
const POLICY = 1008;

export class Connection {
  /** @type {WebSocket | undefined} */
  #socket;
  #retryMs = FIRST_RETRY_MS;

  /**
   * @param {string} url
   * @param {(message: ArrayBuffer | string) => void} onMessage
   * @param {(reason: string) => void} onClose
   */
  constructor(url, onMessage, onClose) {
    this.url = url;
    this.onMessage = onMessage;
    this.onClose = onClose;
  }

  open() {
    const socket = (this.#socket = new WebSocket(this.url));
    let opened = Infinity;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => (opened = performance.now());
    socket.onmessage = (event) => this.onMessage(event.data);
    socket.onclose = (event) => {
      if (performance.now() - opened > SOUND_MS) this.#retryMs = FIRST_RETRY_MS;
      if (event.code === POLICY) this.#retryMs = LAST_RETRY_MS;
      // The spread keeps a restarted server from getting everyone back at once.
      setTimeout(() => this.open(), this.#retryMs * (0.5 + Math.random()));
      this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
      this.onClose(event.reason);
    };
  }

  /** @param {import("./protocol.js").Packet | string} message */
  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(message);
  }
}
