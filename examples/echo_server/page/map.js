// The server's map: PNG tiles over HTTP, for views that are too wide for the socket's tiles.

import { clamp } from "./camera.js";
import { WORLD_EDGE } from "./protocol.js";

/** At this level a tile is a region, and has all its pixels. */
const FINEST_LEVEL = 17;
const MAX_REQUESTS = 4;
const SPARE_TILES = 128;
const TIMEOUT_MS = 15_000;
/** Tiles on show are asked for again after this long, and later the more they are. */
const LIFE_MS = 2500;
const LIFE_MS_EACH = 50;
const UNREACHABLE = "the server cannot be reached";

/** @typedef {{ x: number, y: number, width: number, height: number }} Rectangle */

/**
 * @typedef {object} Tile
 * @property {string} path
 * @property {number} x its corner and size, in pixels of the world
 * @property {number} y
 * @property {number} size
 * @property {number} asked when it last was
 * @property {number} [confirmed] when the server last said what it holds
 * @property {ImageBitmap | "blank"} [image]
 * @property {string | null} [version]
 * @property {string} [fault] why it cannot be shown, or brought up to date
 */

/**
 * The server's own words. A proxy's page of HTML is not worth showing.
 * @param {Response} response
 */
async function reasonOf(response) {
  const isPlain = response.headers.get("content-type")?.startsWith("text/plain");
  const words = isPlain ? (await response.text()).trim().slice(0, 300).replace(/\.$/, "") : "";
  return words || `the server answers with status ${response.status}`;
}

export class WorldMap {
  /**
   * The most recently wanted come last.
   * @type {Map<string, Tile>}
   */
  tiles = new Map();
  /**
   * Those in view, from the middle out.
   * @type {Tile[]}
   */
  wanted = [];
  /**
   * Around all that is drawn, as last heard.
   * @type {Rectangle | null}
   */
  drawn = null;
  /** @type {Set<Tile>} */
  #loading = new Set();
  #pausedUntil = 0;
  #drawnAsked = -Infinity;

  /**
   * @param {string} url
   * @param {() => void} onChange
   */
  constructor(url, onChange) {
    this.url = url;
    this.onChange = onChange;
  }

  get complete() {
    return this.wanted.every((tile) => tile.image && !tile.fault);
  }

  get fault() {
    return this.wanted.find((tile) => tile.fault)?.fault;
  }

  get ageMs() {
    const now = performance.now();
    return Math.max(0, ...this.wanted.map(({ image, confirmed = now }) => (image ? now - confirmed : 0)));
  }

  /** @param {import("./camera.js").Camera | undefined} camera */
  look(camera) {
    this.wanted = [];
    if (!camera) return;
    const level = clamp(Math.round(FINEST_LEVEL + Math.log2(camera.zoom)), 0, FINEST_LEVEL);
    const [size, seen] = [(2 * WORLD_EDGE) / 2 ** level, camera.visible(1)];
    const index = (/** @type {number} */ coordinate) => Math.floor((coordinate + WORLD_EDGE) / size);
    for (let row = index(seen.top); row <= index(seen.bottom); row++) {
      for (let column = index(seen.left); column <= index(seen.right); column++) {
        const [path, x, y] = [`${level}/${column}/${row}.png`, column * size - WORLD_EDGE, row * size - WORLD_EDGE];
        const tile = this.tiles.get(path) ?? { path, x, y, size, asked: -Infinity };
        this.tiles.delete(path);
        this.tiles.set(path, tile);
        this.wanted.push(tile);
      }
    }
    const distance = (/** @type {Tile} */ { x, y }) => Math.hypot(x + size / 2 - camera.x, y + size / 2 - camera.y);
    this.wanted.sort((a, b) => distance(a) - distance(b));
    for (const path of [...this.tiles.keys()].slice(0, -this.wanted.length - SPARE_TILES)) this.tiles.delete(path);
  }

  /** Asks for what is missing, and then for what is oldest. */
  ask() {
    const now = performance.now();
    if (this.wanted.length === 0 || now < this.#pausedUntil || document.hidden) return;
    const expired = now - LIFE_MS - LIFE_MS_EACH * this.wanted.length;
    const due = this.wanted.filter((tile) => tile.asked < expired && !this.#loading.has(tile));
    due.sort((a, b) => a.asked - b.asked || 0);
    for (const tile of due.slice(0, MAX_REQUESTS - this.#loading.size)) this.#load(tile);
    // It only places a frame, and the tiles tell of any failure.
    if (this.#drawnAsked < expired) this.findDrawn().then(this.onChange, () => {});
  }

  /** @param {string} path */
  #get(path, cache = /** @type {RequestCache} */ ("default")) {
    return fetch(this.url + path, { cache, signal: AbortSignal.timeout(TIMEOUT_MS) });
  }

  /** @param {Tile} tile */
  async #load(tile) {
    this.#loading.add(tile);
    const asked = performance.now();
    try {
      Object.assign(tile, { asked }, await this.#read(tile, await this.#get(tile.path)));
    } catch {
      Object.assign(tile, { asked, fault: UNREACHABLE });
    }
    this.#loading.delete(tile);
    this.onChange();
  }

  /** @type {(tile: Tile, response: Response) => Promise<Partial<Tile>>} */
  #read = async (tile, response) => {
    const sound = { confirmed: performance.now(), fault: undefined, version: response.headers.get("etag") };
    if (response.ok) {
      const [bytes, isSame] = [await response.blob(), sound.version && sound.version === tile.version];
      return isSame ? sound : { ...sound, image: await createImageBitmap(bytes) };
    }
    // A world does not exist until somebody draws in it.
    if (response.status === 404) return { ...sound, image: "blank" };
    const fault = await reasonOf(response);
    if (response.status !== 503) return { fault, image: undefined, version: undefined };
    this.#pausedUntil = performance.now() + 1000 * (Number(response.headers.get("retry-after")) || 1);
    return { asked: tile.asked, fault: tile.image ? undefined : fault };
  };

  /** The rectangle around all that is drawn, or null if nothing is. Its error's message is for the user. */
  async findDrawn() {
    this.#drawnAsked = performance.now();
    const response = await this.#get("drawn.json", "no-cache").catch(() => Promise.reject(new Error(UNREACHABLE)));
    if (!response.ok && response.status !== 404) throw new Error(await reasonOf(response));
    this.drawn = response.ok ? await response.json() : null;
    return this.drawn;
  }

  /**
   * Why a region cannot be loaded, if the map knows. The socket only leaves it unanswered.
   * @type {(x: number, y: number) => Promise<string | undefined>}
   */
  explain = async (x, y) => {
    const [column, row] = [x, y].map((index) => index + WORLD_EDGE / 256);
    const response = await this.#get(`${FINEST_LEVEL}/${column}/${row}.png`).catch(() => undefined);
    return response?.status === 500 ? reasonOf(response) : undefined;
  };
}
