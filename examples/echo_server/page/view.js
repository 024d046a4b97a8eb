// What is in view, whichever way it comes: over the socket from near, and from the map from afar.

import { intoWorld } from "./camera.js";
import { key } from "./layer.js";
import { MIN_TILE_ZOOM } from "./loader.js";

/** The map is asked about a missing region at most this often. */
const EXPLAIN_MS = 3000;

export class View {
  /**
   * Why regions are missing, where the map has said.
   * @type {Map<number, string | undefined>}
   */
  #reasons = new Map();
  #explained = -Infinity;

  /**
   * @param {import("./camera.js").Camera} camera
   * @param {import("./loader.js").Loader} loader
   * @param {import("./map.js").WorldMap} map
   */
  constructor(camera, loader, map) {
    this.camera = camera;
    this.loader = loader;
    this.map = map;
  }

  get isMap() {
    return this.camera.zoom < MIN_TILE_ZOOM;
  }

  get complete() {
    return this.map.complete && this.loader.complete && this.loader.missing().length === 0;
  }

  /** How old an overview is. A view of every pixel is live. */
  get ageMs() {
    if (this.loader.detailed) return undefined;
    return this.isMap ? this.map.ageMs : this.loader.tileAgeMs;
  }

  /** What is wrong with it, if anything is. */
  get fault() {
    if (this.map.fault) return `Part of the map cannot be shown as it is now: ${this.map.fault}.`;
    const missing = this.loader.missing();
    const reason = missing.map((region) => this.#reasons.get(key(...region))).find(Boolean);
    if (reason) return `The striped part cannot be shown: ${reason}.`;
    return missing.length > 0 ? "The server has not sent the striped part." : "";
  }

  look() {
    this.loader.look(this.camera);
    this.map.look(this.isMap ? this.camera : undefined);
  }

  /** @param {boolean} isJoined */
  ask(isJoined) {
    // What a glide passes over is gone before it could arrive.
    if (this.camera.isGliding) return;
    if (isJoined) this.loader.ask();
    this.map.ask();
  }

  async explain() {
    if (performance.now() - this.#explained < EXPLAIN_MS) return;
    const region = this.loader.missing().find((region) => !this.#reasons.get(key(...region)));
    if (!region) return;
    this.#explained = performance.now();
    this.#reasons.set(key(...region), await this.map.explain(...region));
  }

  /**
   * Why a pixel cannot be pointed at, if it cannot.
   * @type {(x: number, y: number) => string | undefined}
   */
  obstacle = (x, y) => {
    if (intoWorld(x) !== x || intoWorld(y) !== y) return "That is past the edge of the world.";
    if (!this.loader.detailed) return "This is an overview. Zoom in to reach single pixels.";
    if (this.loader.chunks.holds(x >> 4, y >> 4)) return undefined;
    const reason = this.#reasons.get(key(x >> 8, y >> 8));
    return reason ? `This part cannot be changed: ${reason}.` : "This part has not loaded yet.";
  };
}
