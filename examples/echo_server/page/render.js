// Draws one frame.

import { contains } from "./layer.js";
import { WORLD_EDGE, colorToCss } from "./protocol.js";

/** @typedef {{ x: number, y: number, color: number }} Spot */
/** @typedef {[left: number, top: number, width: number, height: number]} Box */

const BEYOND = "#070a10";
const UNLOADED = "#131a26";
const STRIPE = "#feae3480";
const STRIPE_GAP = 16;
const FRAME = "#0069db";
/** Tiles of other levels stand in for missing ones, if they are at most this many levels away. */
const STAND_IN_LEVELS = 6;
/** All that is drawn gets a frame while it is smaller than this on the screen. */
const MAX_FRAMED = 48;

export class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {import("./view.js").View} view
   */
  constructor(canvas, view) {
    const context = canvas.getContext("2d", { alpha: false });
    if (!context) throw new Error("the browser gives no canvas");
    this.context = context;
    this.view = view;
    this.camera = view.camera;
  }

  /**
   * @param {Iterable<Spot>} marks the user's unconfirmed pixels
   * @param {Iterable<Spot>} cursors other players
   * @param {{ x: number, y: number }[]} chosen pixels to point out
   */
  paint(marks, cursors, chosen) {
    const { context, camera, view } = this;
    const [width, height] = [camera.width, camera.height].map((length) => Math.round(length * devicePixelRatio));
    const { canvas } = context;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#fill(BEYOND, [0, 0, width, height]);
    this.#fill(UNLOADED, this.#cut(this.#place(-WORLD_EDGE, -WORLD_EDGE, 2 * WORLD_EDGE)));
    this.#world();
    for (const [x, y] of view.loader.missing()) this.#stripes(this.#place(x * 256, y * 256, 256));
    for (const mark of marks) this.#mark(mark);
    for (const { x, y } of chosen) this.#frame(this.#place(x, y, 1), 2);
    const visible = camera.visible(1);
    for (const cursor of cursors) if (contains(visible, cursor.x, cursor.y)) this.#cursor(cursor);
  }

  /** While the view loads, whatever is held at another level of detail stands in. */
  #world() {
    const { isMap, complete, loader, map } = this.view;
    if (!complete) {
      /** @param {number} size */
      const fits = (size) => Math.abs(Math.log2((size * this.camera.zoom) / 256)) <= STAND_IN_LEVELS;
      const others = [...map.tiles.values()].filter((tile) => fits(tile.size));
      for (const tile of others.sort((a, b) => b.size - a.size)) this.#tile(tile);
      for (const layer of [loader.tiles, loader.chunks]) if (fits(layer.sheetSize)) this.#layer(layer, true);
    }
    if (!isMap) return this.#layer(loader.detailed ? loader.chunks : loader.tiles, false);
    for (const tile of map.wanted) {
      this.#tile(tile);
      if (tile.fault && !tile.image) this.#stripes(this.#place(tile.x, tile.y, tile.size));
    }
    // From afar it may have faded to nothing, and the world would look empty.
    const box = map.drawn && this.#place(map.drawn.x, map.drawn.y, map.drawn.width, map.drawn.height);
    if (!box || Math.max(box[2], box[3]) > MAX_FRAMED * devicePixelRatio) return;
    this.#frame(box, 6);
    const font = `${13 * devicePixelRatio}px system-ui, sans-serif`;
    Object.assign(this.context, { font, fillStyle: FRAME, textAlign: "center" });
    this.context.fillText("All that is drawn", box[0] + box[2] / 2, box[1] + box[3] + 24 * devicePixelRatio);
  }

  /**
   * A rectangle of the world, on whole pixels of the canvas, so that neighbours leave no seam.
   * @type {(x: number, y: number, width: number, height?: number) => Box}
   */
  #place = (x, y, width, height = width) => {
    const edges = [...this.camera.toScreen(x, y), ...this.camera.toScreen(x + width, y + height)];
    const [left, top, right, bottom] = edges.map((edge) => Math.round(edge * devicePixelRatio));
    return [left, top, right - left, bottom - top];
  };

  /**
   * The part that is on the canvas, which keeps too few digits for the whole of a huge one.
   * @type {(box: Box) => Box}
   */
  #cut = ([left, top, width, height]) => {
    const [x, y, { canvas }] = [Math.max(left, 0), Math.max(top, 0), this.context];
    const [right, bottom] = [Math.min(left + width, canvas.width), Math.min(top + height, canvas.height)];
    return [x, y, Math.max(right - x, 0), Math.max(bottom - y, 0)];
  };

  /** @type {(color: string, box: Box) => void} */
  #fill = (color, box) => {
    this.context.fillStyle = color;
    this.context.fillRect(...box);
  };

  /** @type {(layer: import("./layer.js").Layer, standsIn: boolean) => void} */
  #layer = ({ sheets, sheetSize }, standsIn) => {
    const visible = this.camera.visible(sheetSize);
    const ratio = 256 / (sheetSize * this.camera.zoom * devicePixelRatio);
    const shrink = 2 ** Math.min(Math.max(Math.floor(Math.log2(ratio)), 0), 4);
    this.context.imageSmoothingEnabled = ratio > shrink;
    for (const sheet of sheets.values()) {
      if (!contains(visible, sheet.x, sheet.y)) continue;
      // A stand-in is not worth shrinking afresh.
      const image = sheet.canvas(standsIn ? (sheet.shrink ?? shrink) : shrink);
      this.context.drawImage(image, ...this.#place(sheet.x * sheetSize, sheet.y * sheetSize, sheetSize));
    }
  };

  /** @param {import("./map.js").Tile} tile */
  #tile({ x, y, size, image }) {
    const box = this.#place(x, y, size);
    const [, , width, height] = this.#cut(box);
    if (!image || width * height === 0) return;
    this.context.imageSmoothingEnabled = true;
    if (image === "blank") this.#fill("white", box);
    else this.context.drawImage(image, ...box);
  }

  /** @param {Box} box */
  #stripes(box) {
    const [{ context }, [left, top, width, height]] = [this, this.#cut(box)];
    const gap = STRIPE_GAP * devicePixelRatio;
    context.save();
    context.beginPath();
    context.rect(left, top, width, height);
    context.clip();
    this.#fill(UNLOADED, [left, top, width, height]);
    context.beginPath();
    for (let x = left - ((left + top) % gap); x < left + width + height + gap; x += gap) {
      context.moveTo(x + gap, top - gap);
      context.lineTo(x - height - gap, top + height + gap);
    }
    Object.assign(context, { strokeStyle: STRIPE, lineWidth: gap / 6 }).stroke();
    context.restore();
  }

  /**
   * A pixel that waits is pale, with a dot of its colour if there is room.
   * @param {Spot} mark
   */
  #mark({ x, y, color }) {
    const [left, top, width, height] = this.#place(x, y, 1);
    this.context.globalAlpha = 0.35;
    this.#fill(colorToCss(color), [left, top, width, height]);
    this.context.globalAlpha = 1;
    const inset = Math.ceil(width / 4);
    if (width > 2) this.context.fillRect(left + inset, top + inset, width - 2 * inset, height - 2 * inset);
  }

  /** @type {(box: Box, margin: number) => void} */
  #frame = ([left, top, width, height], margin) => {
    const gap = margin * devicePixelRatio;
    for (const [strokeStyle, thickness] of /** @type {const} */ ([["white", 4], [FRAME, 2]])) {
      Object.assign(this.context, { strokeStyle, lineWidth: thickness * devicePixelRatio });
      this.context.strokeRect(left - gap, top - gap, width + 2 * gap, height + 2 * gap);
    }
  };

  /** @param {Spot} cursor */
  #cursor({ x, y, color }) {
    const { context } = this;
    // The arrow starts past the player's pixel, and so hides nothing that was just drawn.
    const [left, top] = this.#place(Math.floor(x) + 1, Math.floor(y) + 1, 0);
    context.beginPath();
    for (const [right, down] of [[2, 2], [16, 7], [10, 10], [7, 16]]) {
      context.lineTo(left + right * devicePixelRatio, top + down * devicePixelRatio);
    }
    context.closePath();
    Object.assign(context, { strokeStyle: "white", lineJoin: "round", lineWidth: 1.5 * devicePixelRatio });
    context.fillStyle = colorToCss(color);
    context.fill();
    context.stroke();
  }
}
