// Which part of the world the window shows. Screen positions are in CSS pixels.

import { WORLD_EDGE } from "./protocol.js";

const MAX_ZOOM = 32;
const DEFAULT_ZOOM = 2;
const STEP_MS = 150;
const FIT_MS = 500;
/** What is fitted takes this much of the window, which leaves the rest to the panels. */
const FIT_SHARE = 0.7;

/** @typedef {{ x: number, y: number, zoom: number }} Place */

/**
 * A rectangle of cells. All four edges belong to it.
 * @typedef {{ left: number, top: number, right: number, bottom: number }} Bounds
 */

/** @type {(value: number, min: number, max: number) => number} */
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** @param {number} coordinate */
export const intoWorld = (coordinate) => clamp(coordinate, -WORLD_EDGE, WORLD_EDGE - 1);

export class Camera {
  /** The point of the world in the middle of the window. */
  x = 0;
  y = 0;
  /** Screen pixels to a pixel of the world. */
  zoom = DEFAULT_ZOOM;
  width = 1;
  height = 1;
  /** @type {{ from: Place, to: Place, began: number, milliseconds: number } | undefined} */
  #glide;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {{ width: number, height: number }} size */
  resize({ width, height }) {
    this.width = Math.max(width, 1);
    this.height = Math.max(height, 1);
    this.pan(0, 0);
  }

  /** @type {(x: number, y: number, zoom: number) => Place} */
  #allowed = (x, y, wanted) => {
    // At the least zoom the whole world is in the window, so the last step out also centres it.
    const least = 2 ** Math.floor(Math.log2(Math.min(this.width, this.height) / (2 * WORLD_EDGE)));
    const zoom = clamp(wanted, least, MAX_ZOOM);
    const reach = WORLD_EDGE * (zoom / least - 1);
    return { x: intoWorld(clamp(x, -reach, reach)), y: intoWorld(clamp(y, -reach, reach)), zoom };
  };

  /** @returns {Place} */
  get #goal() {
    return this.#glide?.to ?? this;
  }

  /** @type {(x: number, y: number, zoom?: number) => void} */
  moveTo = (x, y, zoom = this.#goal.zoom) => {
    this.#glide = undefined;
    Object.assign(this, this.#allowed(x, y, zoom));
    this.onChange();
  };

  /** @type {(right: number, down: number) => void} */
  pan = (right, down) => {
    const { x, y, zoom } = this.#goal;
    this.moveTo(x + right / zoom, y + down / zoom);
  };

  /**
   * Zooms, and keeps what is under a point of the screen there.
   * @type {(factor: number, screenX: number, screenY: number) => void}
   */
  zoomBy = (factor, screenX, screenY) => {
    const [x, y] = this.toWorld(screenX, screenY);
    const { zoom } = this.#allowed(x, y, this.zoom * factor);
    const shrink = this.zoom / zoom;
    this.moveTo(x + (this.x - x) * shrink, y + (this.y - y) * shrink, zoom);
  };

  /** @param {number} factor */
  glideBy(factor) {
    const { x, y, zoom } = this.#goal;
    this.#glideTo(this.#allowed(x, y, zoom * factor), STEP_MS);
  }

  /** @param {{ x: number, y: number, width: number, height: number }} rectangle */
  fit({ x, y, width, height }) {
    const zoom = FIT_SHARE * Math.min(this.width / width, this.height / height);
    this.#glideTo(this.#allowed(x + width / 2, y + height / 2, zoom), FIT_MS);
  }

  /** @type {(to: Place, milliseconds: number) => void} */
  #glideTo = (to, milliseconds) => {
    this.#glide = { from: { x: this.x, y: this.y, zoom: this.zoom }, to, began: performance.now(), milliseconds };
    if (matchMedia("(prefers-reduced-motion)").matches) this.settle();
    this.onChange();
  };

  get isGliding() {
    return this.#glide !== undefined;
  }

  /** Ends a glide at once. */
  settle() {
    if (this.#glide) this.pan(0, 0);
  }

  /** Takes a glide a frame further. */
  step() {
    if (!this.#glide) return;
    const { from, to, began, milliseconds } = this.#glide;
    const time = (performance.now() - began) / milliseconds;
    if (time >= 1) return this.settle();
    const part = time * (2 - time);
    this.zoom = from.zoom * (to.zoom / from.zoom) ** part;
    // Moving in step with the view's width keeps one point of the screen still.
    const widening = 1 / to.zoom - 1 / from.zoom;
    const way = Math.abs(widening * to.zoom) < 0.01 ? part : (1 / this.zoom - 1 / from.zoom) / widening;
    this.x = from.x + (to.x - from.x) * way;
    this.y = from.y + (to.y - from.y) * way;
    this.onChange();
  }

  /** @type {(screenX: number, screenY: number) => [number, number]} */
  toWorld = (screenX, screenY) => [
    this.x + (screenX - this.width / 2) / this.zoom,
    this.y + (screenY - this.height / 2) / this.zoom,
  ];

  /** @type {(x: number, y: number) => [number, number]} */
  toScreen = (x, y) => [
    (x - this.x) * this.zoom + this.width / 2,
    (y - this.y) * this.zoom + this.height / 2,
  ];

  /**
   * The visible cells of a grid.
   * @param {number} size a cell's width, in pixels of the world
   * @returns {Bounds}
   */
  visible(size) {
    const [left, top] = this.toWorld(0, 0).map((edge) => Math.floor(intoWorld(edge) / size));
    const [right, bottom] = this.toWorld(this.width, this.height).map((edge) =>
      Math.floor(intoWorld(Math.ceil(edge) - 1) / size),
    );
    return { left, top, right, bottom };
  }

  /** The position as a URL's fragment: `#X,Y,ZOOM`. */
  get hash() {
    return `#${Math.round(this.x)},${Math.round(this.y)},${Number(this.zoom.toPrecision(3))}`;
  }

  /** A part that is missing or is no number takes its default. */
  set hash(hash) {
    const parts = hash.slice(1).split(/(?:,|%2C)(?:%20)*/i);
    const [x, y, zoom] = parts.map(Number);
    this.moveTo(x || 0, y || 0, zoom || DEFAULT_ZOOM);
  }
}
