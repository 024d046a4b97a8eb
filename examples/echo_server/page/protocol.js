// The wire format. A colour is a 32-bit word whose bytes in memory are red, green, blue and 255,
// as in ImageData.

const JOIN_GUARD = 25565;
const BATCH_GUARD = 25565;
const LOD_GUARD = 25566;
const OPAQUE = 0xff000000;

export const MAX_BATCH_CHUNKS = 4095;
export const MAX_MESSAGE_BYTES = 32_768;
export const MAX_LOD_REGIONS = 1024;
/** Pixels lie from -WORLD_EDGE to WORLD_EDGE - 1. */
export const WORLD_EDGE = 0x1000000;
export const Rank = { NONE: 0, USER: 1, MODERATOR: 2, ADMIN: 3 };
export const Captcha = { WAITING: 0, OK: 3 };

/**
 * What to do with each thing that a server says. The `pixels` are reused after the call.
 * @typedef {object} Handlers
 * @property {(id: number) => void} id
 * @property {(player: number, x: number, y: number, color: number) => void} cursor
 * @property {(player: number, x: number, y: number, color: number) => void} pixel
 * @property {(player: number) => void} left
 * @property {(x: number, y: number, pixels: Uint32Array, locked: boolean, batched: boolean) => void} chunk
 * @property {(x: number, y: number, pixels: Uint32Array) => void} tile
 * @property {(x: number, y: number, locked: boolean) => void} protection
 * @property {(x: number, y: number) => void} teleport
 * @property {(rank: number) => void} rank
 * @property {(state: number) => void} captcha
 * @property {(amount: number, seconds: number) => void} quota
 */

/** @param {string} name */
export const isWorldName = (name) => /^(?!\.\.?$)[a-z0-9_.]{1,24}$/.test(name);

/** @param {string} hex `#rrggbb` */
export function colorFromHex(hex) {
  const rgb = parseInt(hex.slice(1), 16);
  return (OPAQUE | ((rgb & 0xff) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

/** @param {number} color */
export const colorToCss = (color) =>
  `rgb(${color & 0xff} ${(color >> 8) & 0xff} ${(color >> 16) & 0xff})`;

class Reader {
  /** @param {ArrayBuffer} message */
  constructor(message) {
    this.view = new DataView(message);
    this.at = 0;
  }

  u8() {
    return this.view.getUint8(this.at++);
  }

  u16() {
    return this.view.getUint16((this.at += 2) - 2, true);
  }

  i32() {
    return this.view.getInt32((this.at += 4) - 4, true);
  }

  u32() {
    return this.i32() >>> 0;
  }

  color() {
    return (OPAQUE | this.u16() | (this.u8() << 16)) >>> 0;
  }
}

const pixels = new Uint32Array(256);

/**
 * Reads what follows the opcode of a 0x02.
 * @param {Reader} reader
 * @param {Handlers} on
 * @param {boolean} batched
 */
function readChunk(reader, on, batched) {
  const x = reader.i32();
  const y = reader.i32();
  const locked = reader.u8() === 1;
  reader.u16();
  const runs = reader.u16();
  const offsets = reader.at;
  const body = (reader.at += runs * 2);
  let filled = 0;
  for (let run = 0; run < runs; run++) {
    const start = body + reader.view.getUint16(offsets + run * 2, true);
    while (reader.at < start) pixels[filled++] = reader.color();
    const length = reader.u16();
    pixels.fill(reader.color(), filled, (filled += length));
  }
  while (filled < 256) pixels[filled++] = reader.color();
  on.chunk(x, y, pixels, locked, batched);
}

/**
 * @param {Reader} reader
 * @param {Handlers} on
 */
function readUpdate(reader, on) {
  for (let count = reader.u8(); count > 0; count--) {
    on.cursor(reader.u32(), reader.i32() / 16, reader.i32() / 16, reader.color());
    reader.u8();
  }
  for (let count = reader.u16(); count > 0; count--) {
    on.pixel(reader.u32(), reader.i32(), reader.i32(), reader.color());
  }
  for (let count = reader.u8(); count > 0; count--) on.left(reader.u32());
}

/**
 * Reads a server's binary message. Packets that the page has no use for are skipped.
 * @param {ArrayBuffer} message
 * @param {Handlers} on
 */
export function decode(message, on) {
  const reader = new Reader(message);
  switch (reader.u8()) {
    case 0x00:
      return on.id(reader.u32());
    case 0x01:
      return readUpdate(reader, on);
    case 0x02:
      return readChunk(reader, on, false);
    case 0x03:
      return on.teleport(reader.i32(), reader.i32());
    case 0x04:
      return on.rank(reader.u8());
    case 0x05:
      return on.captcha(reader.u8());
    case 0x06:
      return on.quota(reader.u16(), reader.u16());
    case 0x07:
      return on.protection(reader.i32(), reader.i32(), reader.u8() === 1);
    case 0x0b:
      for (let count = reader.u16(); count > 0; count--) {
        const length = reader.u16();
        const end = reader.at + length;
        reader.u8();
        readChunk(reader, on, true);
        reader.at = end;
      }
      return;
    case 0x0c:
      for (let count = reader.u16(); count > 0; count--) {
        const x = reader.i32();
        const y = reader.i32();
        for (let index = 0; index < 256; index++) pixels[index] = reader.color();
        on.tile(x, y, pixels);
      }
  }
}

/**
 * Joins numbers, each given with its size in bytes.
 * @param {[size: number, value: number][]} fields
 */
function pack(fields) {
  const bytes = new Uint8Array(fields.reduce((sum, [size]) => sum + size, 0));
  let at = 0;
  for (const [size, value] of fields) {
    for (let byte = 0; byte < size; byte++) bytes[at++] = value >> (8 * byte);
  }
  return bytes;
}

/** @typedef {Uint8Array<ArrayBuffer>} Packet */

/** @type {(world: string) => Packet} */
export const join = (world) =>
  Uint8Array.of(...new TextEncoder().encode(world), ...pack([[2, JOIN_GUARD]]));

/** @param {[x: number, y: number][]} chunks */
export function chunkRequest(chunks) {
  const bytes = new Uint8Array(6 + 8 * chunks.length);
  bytes.set(pack([[2, BATCH_GUARD], [2, chunks.length]]));
  const view = new DataView(bytes.buffer, 6);
  chunks.forEach(([x, y], index) => {
    view.setInt32(8 * index, x, true);
    view.setInt32(8 * index + 4, y, true);
  });
  return bytes;
}

/** @type {(x: number, y: number, width: number, height: number) => Packet} */
export const tileRequest = (x, y, width, height) =>
  pack([[2, LOD_GUARD], [2, 0], [4, x], [4, y], [2, width], [2, height]]);

/** @type {(x: number, y: number, color: number) => Packet} */
export const setPixel = (x, y, color) => pack([[4, x], [4, y], [3, color]]);

/** @type {(x: number, y: number, color: number) => Packet} */
export const move = (x, y, color) =>
  pack([[4, Math.floor(x * 16)], [4, Math.floor(y * 16)], [3, color], [1, 0]]);
