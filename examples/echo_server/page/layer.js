// The pixels of one level of detail. A chunk and a tile are both a cell of 16 x 16 colours, and
// 16 x 16 cells share a sheet, so that a frame draws hundreds of images and not a hundred thousand.

/** @typedef {import("./camera.js").Bounds} Bounds */

const HELD = 1;
const LOCKED = 2;

/**
 * One number for a pixel's, a cell's or a sheet's position.
 * @type {(x: number, y: number) => number}
 */
export const key = (x, y) => x * 2 ** 26 + y;

/** @type {(bounds: Bounds, x: number, y: number) => boolean} */
export const contains = ({ left, top, right, bottom }, x, y) =>
  x >= left && x <= right && y >= top && y <= bottom;

/** @type {(x: number, y: number) => number} */
const cellIndex = (x, y) => (y & 15) * 16 + (x & 15);

/** @type {(x: number, y: number) => number} */
const pixelIndex = (x, y) => (y & 255) * 256 + (x & 255);

class Sheet {
  /** Transparent where nothing has arrived. */
  pixels = new Uint32Array(256 * 256);
  flags = new Uint8Array(256);
  /**
   * The cells that have changed since the sheet was last drawn.
   * @type {Set<number>}
   */
  changed = new Set();
  /**
   * What it was last drawn with.
   * @type {number | undefined}
   */
  shrink;
  #image = new ImageData(1, 1);
  #canvas = document.createElement("canvas");

  /**
   * @param {number} x
   * @param {number} y
   */
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }

  /**
   * The sheet as an image. From afar, a shrunken one is quicker to draw and does not shimmer.
   * @param {number} shrink 1, 2, 4, 8 or 16
   */
  canvas(shrink) {
    const size = 256 / shrink;
    if (this.shrink !== shrink) {
      this.shrink = shrink;
      this.#image = new ImageData(size, size);
      this.#canvas.width = this.#canvas.height = size;
      this.changed = new Set(this.flags.keys());
    }
    if (this.changed.size > 0) {
      const target = new Uint32Array(this.#image.data.buffer);
      for (const cell of this.changed) shrinkCell(this.pixels, target, cell, shrink);
      this.changed.clear();
      this.#canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    }
    return this.#canvas;
  }
}

/**
 * Averages each square of `shrink` x `shrink` pixels of one cell, two channels to a sum.
 * @param {Uint32Array} source
 * @param {Uint32Array} target
 * @param {number} cell
 * @param {number} shrink
 */
function shrinkCell(source, target, cell, shrink) {
  const [left, top, bits] = [(cell & 15) * 16, (cell >> 4) * 16, 31 - Math.clz32(shrink)];
  for (let y = top; y < top + 16; y += shrink) {
    for (let x = left; x < left + 16; x += shrink) {
      let even = 0;
      let odd = 0;
      for (let step = 0; step < shrink * shrink; step++) {
        const color = source[(y + (step >> bits)) * 256 + x + (step & (shrink - 1))];
        even = (even + (color & 0xff00ff)) | 0;
        odd = (odd + ((color >>> 8) & 0xff00ff)) | 0;
      }
      target[((y >> bits) << (8 - bits)) + (x >> bits)] =
        ((even >>> (2 * bits)) & 0xff00ff) | (((odd >>> (2 * bits)) & 0xff00ff) << 8);
    }
  }
}

export class Layer {
  /** @type {Map<number, Sheet>} */
  sheets = new Map();

  /** @param {number} cellSize a cell's width, in pixels of the world */
  constructor(cellSize) {
    this.cellSize = cellSize;
    this.sheetSize = cellSize * 16;
  }

  /** @type {(x: number, y: number) => Sheet | undefined} */
  #sheetOf = (x, y) => this.sheets.get(key(x >> 4, y >> 4));

  /** @type {(x: number, y: number) => number} */
  #flags = (x, y) => this.#sheetOf(x, y)?.flags[cellIndex(x, y)] ?? 0;

  /** @type {(x: number, y: number) => boolean} */
  holds = (x, y) => (this.#flags(x, y) & HELD) !== 0;

  /** @type {(x: number, y: number) => boolean} */
  holdsSheet = (x, y) => this.sheets.get(key(x, y))?.flags.includes(0) === false;

  /** @type {(x: number, y: number) => boolean} */
  isLocked = (x, y) => (this.#flags(x, y) & LOCKED) !== 0;

  /**
   * @param {number} x
   * @param {number} y
   * @param {Uint32Array} pixels
   */
  put(x, y, pixels, locked = false) {
    let sheet = this.#sheetOf(x, y);
    if (!sheet) this.sheets.set(key(x >> 4, y >> 4), (sheet = new Sheet(x >> 4, y >> 4)));
    const corner = pixelIndex(x * 16, y * 16);
    for (let index = 0; index < 256; index++) {
      sheet.pixels[corner + (index >> 4) * 256 + (index & 15)] = pixels[index];
    }
    sheet.flags[cellIndex(x, y)] = locked ? HELD | LOCKED : HELD;
    sheet.changed.add(cellIndex(x, y));
  }

  /** @type {(x: number, y: number, locked: boolean) => void} */
  setLocked = (x, y, locked) => {
    const sheet = this.#sheetOf(x, y);
    if (sheet && this.holds(x, y)) sheet.flags[cellIndex(x, y)] = locked ? HELD | LOCKED : HELD;
  };

  /** @type {(x: number, y: number) => number | undefined} */
  pixel = (x, y) =>
    this.holds(x >> 4, y >> 4) ? this.#sheetOf(x >> 4, y >> 4)?.pixels[pixelIndex(x, y)] : undefined;

  /**
   * Colours a pixel if its cell is held.
   * @type {(x: number, y: number, color: number) => void}
   */
  setPixel = (x, y, color) => {
    const sheet = this.#sheetOf(x >> 4, y >> 4);
    if (!sheet || !this.holds(x >> 4, y >> 4)) return;
    sheet.pixels[pixelIndex(x, y)] = color;
    sheet.changed.add(cellIndex(x >> 4, y >> 4));
  };

  /**
   * Stops holding a cell. Its old pixels show until new ones come.
   * @type {(x: number, y: number) => void}
   */
  expire = (x, y) => {
    const sheet = this.#sheetOf(x, y);
    if (sheet) sheet.flags[cellIndex(x, y)] = 0;
  };

  expireAll() {
    for (const sheet of this.sheets.values()) sheet.flags.fill(0);
  }

  /**
   * Forgets the farthest sheets, until at most `spare` lie outside `kept`.
   * @param {Bounds} kept
   * @param {number} spare
   */
  trim(kept, spare) {
    const [x, y] = [(kept.left + kept.right) / 2, (kept.top + kept.bottom) / 2];
    const distance = (/** @type {Sheet} */ sheet) => Math.hypot(sheet.x - x, sheet.y - y);
    const outside = [...this.sheets.values()].filter((sheet) => !contains(kept, sheet.x, sheet.y));
    for (const sheet of outside.sort((a, b) => distance(a) - distance(b)).slice(spare)) {
      this.sheets.delete(key(sheet.x, sheet.y));
    }
  }
}
