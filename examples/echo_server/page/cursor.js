// The user's cursor, as the server knows it. Others see it, a pixel must lie near it, and a server
// for crowds tells only of what happens around it. So it follows the view, however that moves.

import { clamp, intoWorld } from "./camera.js";
import { move } from "./protocol.js";

/** How many chunks from the cursor, in a straight line, the server takes a pixel. */
const REACH = 4;

export class Cursor {
  /** Whether the keys were used last, which act on the middle. */
  isAimedByKeys = false;
  /** @type {import("./pointers.js").Point | undefined} */
  #onScreen;
  #sent = { x: NaN, y: NaN, color: 0 };

  /**
   * @param {import("./camera.js").Camera} camera
   * @param {(packet: import("./protocol.js").Packet) => void} send
   */
  constructor(camera, send) {
    this.camera = camera;
    this.send = send;
  }

  /**
   * Returns whether that has changed what aims it.
   * @param {import("./pointers.js").Point | undefined} at on the screen, or else in the middle
   */
  point(at) {
    const was = this.isAimedByKeys;
    this.#onScreen = at;
    this.isAimedByKeys = !at;
    return was !== this.isAimedByKeys;
  }

  /**
   * Brings it near a pixel that is about to be sent. The next tick brings it back.
   * @type {(x: number, y: number, color: number) => void}
   */
  reach = (x, y, color) => {
    const chunk = (/** @type {number} */ coordinate) => Math.floor(coordinate / 16);
    const isNear = Math.hypot(chunk(x) - chunk(this.#sent.x), chunk(y) - chunk(this.#sent.y)) <= REACH;
    if (!isNear) this.#moveTo(x, y, color);
  };

  /** @param {number} color */
  tick(color) {
    const { width, height, toWorld } = this.camera;
    const [across, down] = this.#onScreen ?? [width / 2, height / 2];
    const [x, y] = toWorld(clamp(across, 0, width - 1), clamp(down, 0, height - 1)).map(intoWorld);
    if (x !== this.#sent.x || y !== this.#sent.y || color !== this.#sent.color) this.#moveTo(x, y, color);
  }

  /** @type {(x: number, y: number, color: number) => void} */
  #moveTo = (x, y, color) => {
    this.#sent = { x, y, color };
    this.send(move(x, y, color));
  };

  /** Starts over for a new connection. */
  reset() {
    this.#sent.x = NaN;
  }
}
