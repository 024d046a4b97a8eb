// Asks for what the camera sees, tiles first and from the middle out, and takes in the answers.

import { Layer, contains, key } from "./layer.js";
import { MAX_BATCH_CHUNKS, MAX_LOD_REGIONS, WORLD_EDGE, chunkRequest, tileRequest } from "./protocol.js";
import { Wants, area, cells } from "./wants.js";

/** @typedef {import("./camera.js").Bounds} Bounds */
/** @typedef {import("./wants.js").Cell} Cell */

/** One chunk to a screen pixel: the socket has no coarser level. */
export const MIN_TILE_ZOOM = 1 / 16;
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
/** What is awaited is overdue once the server, this long after its last answer, sends something else. */
const OVERDUE_MS = 1900;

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
  #lastProgress = 0;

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

  /**
   * The regions in view that the server has left unanswered.
   * @returns {Cell[]}
   */
  missing() {
    const [{ bounds, overdue }, shift] = this.detailed ? [this.#chunkWants, 4] : [this.#tileWants, 0];
    const regions = new Map();
    for (const [x, y] of overdue.values()) {
      if (bounds && contains(bounds, x, y)) regions.set(key(x >> shift, y >> shift), [x >> shift, y >> shift]);
    }
    return [...regions.values()];
  }

  /** @param {import("./camera.js").Camera} camera */
  look(camera) {
    const regions = camera.visible(this.tiles.cellSize);
    this.#regions = regions;
    const detailed = camera.zoom >= MIN_CHUNK_ZOOM && area(regions) <= MAX_CHUNK_SHEETS;
    this.#chunkWants.set(detailed ? camera.visible(this.chunks.cellSize) : undefined);
    this.#tileWants.set(camera.zoom >= MIN_TILE_ZOOM && (camera.zoom < 1 || !detailed) ? regions : undefined);
    if (detailed) this.chunks.trim(regions, SPARE_SHEETS);
    if (this.#tileWants.bounds) this.tiles.trim(camera.visible(this.tiles.sheetSize), SPARE_SHEETS);
    this.#moved = true;
  }

  /** Sends as many requests as may be in flight. */
  ask() {
    while (this.#room >= MIN_ROOM && (this.#askForTiles() || this.#askForChunks())) {
      this.#liveView = "";
      this.#lastProgress = performance.now();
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
    const view = JSON.stringify(this.#regions);
    if (!this.detailed || !this.complete || view === this.#liveView) return;
    this.#liveView = view;
    if (Math.max(right - left, bottom - top) > LIVE_REACH) this.#askForTheMiddle();
  }

  /** Asks for the fewest tiles that have all of a detailed view within reach. */
  #askForTheMiddle() {
    const { left, top, right, bottom } = this.#regions;
    const spans = [right - left, bottom - top];
    const [x, y] = spans.map((span) => Math.min(span >> 1, this.detailed ? LIVE_REACH : Infinity));
    this.send(tileRequest(left + x, top + y, spans[0] + 1 - 2 * x, spans[1] + 1 - 2 * y));
  }

  /**
   * Asks for something small, to hear whether the server lives.
   * @param {boolean} insists the middle may be damaged, so a corner of the world is tried too
   */
  probe(insists) {
    if (insists) this.send(tileRequest(-WORLD_EDGE / 256, WORLD_EDGE / 256 - 1, 1, 1));
    this.#askForTheMiddle();
  }

  /** The age of the oldest tile, at most. */
  get tileAgeMs() {
    return this.tiles.sheets.size === 0 ? 0 : performance.now() - this.#tilesExpired;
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
    for (const cell of cells(bounds)) this.#tileWants.expect(cell);
    const { left, top, right, bottom } = bounds;
    this.send(tileRequest(left, top, right - left + 1, bottom - top + 1));
    return true;
  }

  #askForChunks() {
    const limit = Math.min(this.#room, MAX_BATCH_CHUNKS);
    const batch = [];
    for (let cell; batch.length < limit && (cell = this.#chunkWants.next()); ) {
      this.#chunkWants.expect(cell);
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
    const [before, room] = [stats.chunks + stats.tiles, this.#room];
    read();
    if (this.#room > room) this.#lastProgress = performance.now();
    if (performance.now() - this.#lastProgress > OVERDUE_MS) {
      for (const wants of [this.#chunkWants, this.#tileWants]) wants.stopWaiting();
    }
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
    if (this.#chunkWants.receive(x, y)) {
      this.chunks.put(x, y, pixels, locked);
      if (this.#timing) this.stats.chunks++;
    } else if (this.chunks.holds(x, y)) {
      this.chunks.put(x, y, pixels, batched ? locked : this.chunks.isLocked(x, y));
    }
  };

  /** @type {import("./protocol.js").Handlers["tile"]} */
  onTile = (x, y, pixels) => {
    if (!this.#tileWants.receive(x, y)) return;
    if (this.tiles.sheets.size === 0) this.#tilesExpired = performance.now();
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
    if (this.detailed || !this.#tileWants.bounds || (!isOld && this.#staleTiles.size === 0)) return false;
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
    for (const wants of [this.#chunkWants, this.#tileWants]) wants.reset();
    this.#staleTiles.clear();
    this.#timing = false;
    this.#moved = true;
  }
}
