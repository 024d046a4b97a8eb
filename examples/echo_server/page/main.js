// Joins the page's parts to each other and to the server.

import { Camera } from "./camera.js";
import { Connection } from "./connection.js";
import { Cursor } from "./cursor.js";
import { listen } from "./input.js";
import { Loader } from "./loader.js";
import { Chat, Notice, Toolbar, element, setText, showStats } from "./panels.js";
import { Pen } from "./pen.js";
import { Captcha, decode, decodeText, isWorldName, join } from "./protocol.js";
import { render } from "./render.js";

const TICK_MS = 66;
const TILE_REFRESH_MS = 2000;
/** Browsers refuse frequent changes to their history. */
const URL_DELAY_MS = 250;

const world = location.pathname.replace(/^\/|\/$/g, "").toLowerCase() || "main";
const url = `${location.origin.replace(/^http/, "ws")}/${world}?chat=v2`;
const canvas = element("world", HTMLCanvasElement);

/**
 * The player's id, while in the world.
 * @type {number | undefined}
 */
let player;
/** @type {Map<number, import("./render.js").Spot>} */
const cursors = new Map();
let frameDue = false;
let moved = false;
let urlTimer = 0;

const notice = new Notice();
const connection = new Connection(url, onMessage, onClose);
const camera = new Camera(onCameraChange);
const loader = new Loader((packet) => connection.send(packet));
const cursor = new Cursor(camera, (packet) => connection.send(packet));
const pen = new Pen(loader.chunks, cursor, (packet) => connection.send(packet), notice.warn);
const toolbar = new Toolbar(camera, pen);
const chat = new Chat((line) => {
  if (player !== undefined) connection.send(`${line}\n`);
  return player !== undefined;
});

/** @type {import("./protocol.js").Handlers} */
const handlers = {
  captcha(state) {
    if (state === Captcha.OK) connection.send(join(world));
    if (state === Captcha.WAITING) notice.status = "This page cannot answer the server's captcha.";
  },
  id(id) {
    player = id;
    notice.status = "";
    loader.reset();
    cursor.reset();
  },
  rank(rank) {
    pen.rank = chat.rank = rank;
  },
  pixel(author, x, y, color) {
    loader.onPixel(x, y, color);
    if (author === player) pen.confirm(x, y, color);
  },
  cursor(id, x, y, color) {
    if (id !== player) cursors.set(id, { x, y, color });
  },
  left: (id) => cursors.delete(id),
  quota: pen.setQuota,
  chunk: loader.onChunk,
  tile: loader.onTile,
  protection: loader.chunks.setLocked,
  teleport: camera.moveTo,
};

/** @param {ArrayBuffer | string} message */
function onMessage(message) {
  if (typeof message === "string") return chat.add(decodeText(message));
  loader.count(message, () => decode(message, handlers));
  if (player !== undefined) loader.ask();
  redraw();
}

/** @param {string} reason */
function onClose(reason) {
  player = undefined;
  cursors.clear();
  pen.reset();
  notice.status = `Disconnected${reason && ` (${reason})`}. Trying again…`;
  redraw();
}

function onCameraChange() {
  moved = true;
  clearTimeout(urlTimer);
  urlTimer = setTimeout(() => history.replaceState(null, "", camera.hash), URL_DELAY_MS);
  redraw();
}

function redraw() {
  if (!frameDue) requestAnimationFrame(frame);
  frameDue = true;
}

function frame() {
  frameDue = false;
  if (moved) loader.look(camera);
  moved = false;
  if (player !== undefined) loader.ask();
  render(canvas, camera, loader, pen.pending.values(), cursors.values());
  const percent = Math.round(camera.zoom * 100);
  setText("position", `${Math.round(camera.x)}, ${Math.round(camera.y)} · ${percent}%`);
  showStats(loader.stats);
  const state = loader.complete ? "complete" : "loading";
  document.body.dataset.state = player === undefined ? "offline" : state;
}

function tick() {
  if (player === undefined) return;
  if (pen.tick()) redraw();
  cursor.tick(pen.color);
  loader.keepLive();
  setText("age", loader.detailed ? "" : `Overview, ${Math.round(loader.tileAgeMs / 1000)} s old`);
}

function resize() {
  ({ width: camera.width, height: camera.height } = canvas.getBoundingClientRect());
  onCameraChange();
}

listen(canvas, camera, {
  tool: () => toolbar.tool,
  setTool: toolbar.setTool,
  point: cursor.point,
  draw(from, to) {
    if (loader.detailed) pen.line(from, to);
    else notice.warn("Zoom in to draw.");
    redraw();
  },
});
addEventListener("resize", resize);
addEventListener("hashchange", () => (camera.hash = location.hash));
setInterval(tick, TICK_MS);
setInterval(() => loader.refreshTiles() && redraw(), TILE_REFRESH_MS);

document.title = `${world} · chunkwire`;
setText("name", world);
camera.hash = location.hash;
resize();
canvas.focus();
if (isWorldName(world)) {
  notice.status = "Connecting…";
  connection.open();
} else {
  notice.status = "A world's name is 1 to 24 of a-z, 0-9, _ and the full stop.";
}
