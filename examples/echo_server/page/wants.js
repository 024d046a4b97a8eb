// Which cells of a layer to ask for, and in what order.

import { contains, key } from "./layer.js";

/** @typedef {import("./camera.js").Bounds} Bounds */
/** @typedef {[x: number, y: number]} Cell */

/** @param {Bounds} bounds */
export const area = ({ left, top, right, bottom }) => (right - left + 1) * (bottom - top + 1);

/**
 * @param {Bounds} bounds
 * @returns {Generator<Cell>}
 */
export function* cells({ left, top, right, bottom }) {
  for (let y = top; y <= bottom; y++) for (let x = left; x <= right; x++) yield [x, y];
}

/**
 * Every cell, in square rings around the middle.
 * @param {Bounds} bounds
 * @returns {Generator<Cell>}
 */
function* rings(bounds) {
  const [x, y] = [(bounds.left + bounds.right) >> 1, (bounds.top + bounds.bottom) >> 1];
  for (let radius = 0; radius <= Math.max(bounds.right - x, bounds.bottom - y); radius++) {
    for (let row = y - radius; row <= y + radius; row++) {
      const step = Math.abs(row - y) === radius ? 1 : 2 * radius;
      for (let column = x - radius; column <= x + radius; column += step) {
        if (contains(bounds, column, row)) yield [column, row];
      }
    }
  }
}

/**
 * The cells that a layer may lack, a sheet at a time from the middle out. Passing over whole
 * sheets keeps a pan cheap, however many chunks are in view.
 * @param {import("./layer.js").Layer} layer
 * @param {Bounds} bounds
 * @returns {Generator<Cell>}
 */
function* candidates(layer, { left, top, right, bottom }) {
  const sheets = { left: left >> 4, top: top >> 4, right: right >> 4, bottom: bottom >> 4 };
  for (const [x, y] of rings(sheets)) {
    if (layer.holdsSheet(x, y)) continue;
    yield* rings({
      left: Math.max(left, x * 16),
      top: Math.max(top, y * 16),
      right: Math.min(right, x * 16 + 15),
      bottom: Math.min(bottom, y * 16 + 15),
    });
  }
}

/** What is wanted and awaited of one layer. */
export class Wants {
  /** @type {Map<number, Cell>} */
  awaited = new Map();
  /**
   * Those that the server has passed over, as it does a damaged region. They may still come, but
   * hold up no others.
   * @type {Map<number, Cell>}
   */
  overdue = new Map();
  /** @type {Bounds | undefined} */
  bounds;
  /** @type {Iterator<Cell> | undefined} */
  #order;

  /** @param {import("./layer.js").Layer} layer */
  constructor(layer) {
    this.layer = layer;
  }

  /** @param {Bounds | undefined} bounds */
  set(bounds) {
    const same = JSON.stringify(bounds) === JSON.stringify(this.bounds);
    this.bounds = bounds;
    if (!same) this.restart();
  }

  restart() {
    this.#order = this.bounds && candidates(this.layer, this.bounds);
  }

  get done() {
    return !this.#order && this.awaited.size === 0;
  }

  /** @type {(cell: Cell) => boolean} */
  needs = ([x, y]) =>
    this.bounds !== undefined &&
    contains(this.bounds, x, y) &&
    !this.layer.holds(x, y) &&
    !this.awaited.has(key(x, y)) &&
    !this.overdue.has(key(x, y));

  /** @param {Cell} cell */
  expect(cell) {
    this.awaited.set(key(...cell), cell);
  }

  /**
   * Returns whether the cell had been asked for.
   * @type {(x: number, y: number) => boolean}
   */
  receive = (x, y) => this.awaited.delete(key(x, y)) || this.overdue.delete(key(x, y));

  stopWaiting() {
    for (const [at, cell] of this.awaited) this.overdue.set(at, cell);
    this.awaited.clear();
  }

  /** Starts over, with nothing held or asked for. */
  reset() {
    this.layer.expireAll();
    this.awaited.clear();
    this.overdue.clear();
    this.restart();
  }

  /** The next cell to ask for. */
  next() {
    while (this.#order) {
      const { done, value } = this.#order.next();
      if (done) this.#order = undefined;
      else if (this.needs(value)) return value;
    }
    return undefined;
  }
}
