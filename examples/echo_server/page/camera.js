// Which part of the world the window shows. Screen positions are in CSS pixels.

import { WORLD_EDGE } from "./protocol.js";

/** One chunk to a screen pixel: tiles have no coarser level. */
const MIN_ZOOM = 1 / 16;
const MAX_ZOOM = 32;
const DEFAULT_ZOOM = 2;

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

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @type {(x: number, y: number, zoom?: number) => void} */
  moveTo = (x, y, zoom = this.zoom) => {
    this.x = intoWorld(x);
    this.y = intoWorld(y);
    this.zoom = clamp(zoom, MIN_ZOOM, MAX_ZOOM);
    this.onChange();
  };

  /** @type {(right: number, down: number) => void} */
  pan = (right, down) => this.moveTo(this.x + right / this.zoom, this.y + down / this.zoom);

  /**
   * Zooms, and keeps what is under a point of the screen there.
   * @param {number} factor
   */
  zoomBy(factor, screenX = this.width / 2, screenY = this.height / 2) {
    const [x, y] = this.toWorld(screenX, screenY);
    const zoom = clamp(this.zoom * factor, MIN_ZOOM, MAX_ZOOM);
    const shrink = this.zoom / zoom;
    this.moveTo(x + (this.x - x) * shrink, y + (this.y - y) * shrink, zoom);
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
