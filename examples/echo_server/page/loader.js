// Asks for what the camera sees, tiles first and from the middle out, and takes in the answers.

import { Layer, contains, key } from "./layer.js";
import { MAX_BATCH_CHUNKS, MAX_LOD_REGIONS, chunkRequest, tileRequest } from "./protocol.js";

/** @typedef {import("./camera.js").Bounds} Bounds */
/** @typedef {[x: number, y: number]} Cell */

const MAX_IN_FLIGHT = 4096;
/** Filling each small gap in the window at once would make the batches ever smaller. */
const MIN_ROOM = MAX_IN_FLIGHT / 4;
/** Farther out than this, or over more regions, only tiles are loaded. A sheet takes 256 KiB. */
const MIN_CHUNK_ZOOM = 0.2;
const MAX_CHUNK_SHEETS = 640;
const SPARE_SHEETS = 96;
/** A server may tell only of edits within this many regions of the cursor or the latest request. */
const LIVE_REACH = 16;
/** Tiles on show are all asked for again after this long, and later the more they are. */
const TILE_LIFE_MS = 3000;
const TILE_LIFE_MS_EACH = 4;

/** @param {Bounds} bounds */
const area = ({ left, top, right, bottom }) => (right - left + 1) * (bottom - top + 1);

/**
 * @param {Bounds} bounds
 * @returns {Generator<Cell>}
 */
function* cells({ left, top, right, bottom }) {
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
 * @param {Layer} layer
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
class Wants {
  /** @type {Set<number>} */
  awaited = new Set();
  /** @type {Bounds | undefined} */
  bounds;
  /** @type {Iterator<Cell> | undefined} */
  #order;

  /** @param {Layer} layer */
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
    !this.awaited.has(key(x, y));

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

/** The cost of a view, from its first request to its last answer. */
export class Stats {
  chunks = 0;
  tiles = 0;
  messages = 0;
  bytes = 0;
  started = performance.now();
  milliseconds = 0;
}

export class Loader {
  chunks = new Layer(16);
  tiles = new Layer(256);
  stats = new Stats();
  #chunkWants = new Wants(this.chunks);
  #tileWants = new Wants(this.tiles);
  /**
   * Held tiles whose regions have been drawn on since.
   * @type {Map<number, Cell>}
   */
  #staleTiles = new Map();
  /** Whether `stats` describes a view that is still loading, or the next request starts one. */
  #timing = false;
  #moved = false;
  #regions = { left: 0, top: 0, right: 0, bottom: 0 };
  /** The view that the latest request keeps live, if one does. */
  #liveView = "";
  #tilesExpired = performance.now();

  /** @param {(packet: import("./protocol.js").Packet) => void} send */
  constructor(send) {
    this.send = send;
  }

  /** Whether the view is near enough for every pixel. */
  get detailed() {
    return this.#chunkWants.bounds !== undefined;
  }

  get complete() {
    return this.#chunkWants.done && this.#tileWants.done;
  }

  /** @param {import("./camera.js").Camera} camera */
  look(camera) {
    const regions = camera.visible(this.tiles.cellSize);
    this.#regions = regions;
    const detailed = camera.zoom >= MIN_CHUNK_ZOOM && area(regions) <= MAX_CHUNK_SHEETS;
    this.#chunkWants.set(detailed ? camera.visible(this.chunks.cellSize) : undefined);
    this.#tileWants.set(camera.zoom < 1 || !detailed ? regions : undefined);
    if (detailed) this.chunks.trim(regions, SPARE_SHEETS);
    this.tiles.trim(camera.visible(this.tiles.sheetSize), SPARE_SHEETS);
    this.#moved = true;
  }

  /** Sends as many requests as may be in flight. */
  ask() {
    while (this.#room >= MIN_ROOM && (this.#askForTiles() || this.#askForChunks())) {
      this.#liveView = "";
      if (this.#moved && !this.#timing) {
        this.stats = new Stats();
        this.#timing = true;
      }
    }
    if (this.#timing) this.stats.milliseconds = performance.now() - this.stats.started;
    if (this.complete) this.#timing = this.#moved = false;
  }

  /** Makes the latest request one for the middle of a view that is too wide for the cursor's reach. */
  keepLive() {
    const { left, top, right, bottom } = this.#regions;
    const [view, spans] = [JSON.stringify(this.#regions), [right - left, bottom - top]];
    if (!this.detailed || !this.complete || view === this.#liveView) return;
    this.#liveView = view;
    if (Math.max(...spans) <= LIVE_REACH) return;
    const [x, y] = spans.map((span) => Math.min(span >> 1, LIVE_REACH));
    this.send(tileRequest(left + x, top + y, spans[0] + 1 - 2 * x, spans[1] + 1 - 2 * y));
  }

  get tileAgeMs() {
    return performance.now() - this.#tilesExpired;
  }

  get #room() {
    return MAX_IN_FLIGHT - this.#chunkWants.awaited.size - this.#tileWants.awaited.size;
  }

  /** Asks for the largest rectangle that grows from the next tile over other needed ones. */
  #askForTiles() {
    const first = this.#tileWants.next();
    if (!first) return false;
    const limit = Math.min(this.#room, MAX_LOD_REGIONS);
    const bounds = { left: first[0], top: first[1], right: first[0], bottom: first[1] };
    /** @type {(side: keyof Bounds, opposite: keyof Bounds, step: number) => boolean} */
    const grow = (side, opposite, step) => {
      const edge = { ...bounds, [side]: bounds[side] + step, [opposite]: bounds[side] + step };
      const free = area(bounds) + area(edge) <= limit && [...cells(edge)].every(this.#tileWants.needs);
      if (free) bounds[side] += step;
      return free;
    };
    for (let growing = true; growing; ) {
      const across = [grow("left", "right", -1), grow("right", "left", 1)];
      growing = [...across, grow("top", "bottom", -1), grow("bottom", "top", 1)].includes(true);
    }
    for (const [x, y] of cells(bounds)) this.#tileWants.awaited.add(key(x, y));
    const { left, top, right, bottom } = bounds;
    this.send(tileRequest(left, top, right - left + 1, bottom - top + 1));
    return true;
  }

  #askForChunks() {
    const limit = Math.min(this.#room, MAX_BATCH_CHUNKS);
    const batch = [];
    for (let cell; batch.length < limit && (cell = this.#chunkWants.next()); ) {
      this.#chunkWants.awaited.add(key(...cell));
      batch.push(cell);
    }
    if (batch.length > 0) this.send(chunkRequest(batch));
    return batch.length > 0;
  }

  /**
   * Runs `read`, and counts the message if it brought any of the view.
   * @param {ArrayBuffer} message
   * @param {() => void} read
   */
  count(message, read) {
    const { stats } = this;
    const before = stats.chunks + stats.tiles;
    read();
    if (stats.chunks + stats.tiles === before) return;
    stats.messages++;
    stats.bytes += message.byteLength;
  }

  /**
   * A lone chunk may be an announcement, even one that overtakes its answer. That of a chunk that
   * is held says nothing about protection.
   * @type {import("./protocol.js").Handlers["chunk"]}
   */
  onChunk = (x, y, pixels, locked, batched) => {
    if (!batched) this.#markStale(x >> 4, y >> 4);
    if (this.#chunkWants.awaited.delete(key(x, y))) {
      this.chunks.put(x, y, pixels, locked);
      if (this.#timing) this.stats.chunks++;
    } else if (this.chunks.holds(x, y)) {
      this.chunks.put(x, y, pixels, batched ? locked : this.chunks.isLocked(x, y));
    }
  };

  /** @type {import("./protocol.js").Handlers["tile"]} */
  onTile = (x, y, pixels) => {
    if (!this.#tileWants.awaited.delete(key(x, y))) return;
    this.tiles.put(x, y, pixels);
    if (this.#timing) this.stats.tiles++;
  };

  /** @type {(x: number, y: number, color: number) => void} */
  onPixel = (x, y, color) => {
    this.#markStale(x >> 8, y >> 8);
    this.chunks.setPixel(x, y, color);
  };

  /** @type {(x: number, y: number) => void} */
  #markStale = (x, y) => {
    if (this.tiles.holds(x, y)) this.#staleTiles.set(key(x, y), [x, y]);
  };

  /** No server announces tiles, and not all tell of edits under them, so they are asked for again. */
  refreshTiles() {
    const isOld = this.complete && this.tileAgeMs > TILE_LIFE_MS + TILE_LIFE_MS_EACH * area(this.#regions);
    if (this.detailed || (!isOld && this.#staleTiles.size === 0)) return false;
    if (isOld) {
      this.tiles.expireAll();
      this.#tilesExpired = performance.now();
    }
    for (const [x, y] of this.#staleTiles.values()) this.tiles.expire(x, y);
    this.#staleTiles.clear();
    this.#tileWants.restart();
    return true;
  }

  /** Starts over for a new connection, since edits were missed in between. */
  reset() {
    for (const wants of [this.#chunkWants, this.#tileWants]) {
      wants.layer.expireAll();
      wants.awaited.clear();
      wants.restart();
    }
    this.#staleTiles.clear();
    this.#timing = false;
    this.#moved = true;
  }
}
