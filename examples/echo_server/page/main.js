// Joins the page's parts to each other and to the server.

import { mapUrl, socketUrl, world } from "./address.js";
import { Camera } from "./camera.js";
import { Chat } from "./chat.js";
import { Connection } from "./connection.js";
import { Cursor } from "./cursor.js";
import { element, focusWorld, setText, show } from "./dom.js";
import { Inspector } from "./inspector.js";
import { listenToKeys } from "./keys.js";
import { guardLeaving } from "./leaving.js";
import { Loader } from "./loader.js";
import { WorldMap } from "./map.js";
import { Notice } from "./notice.js";
import { PasswordPrompt } from "./password.js";
import { Pen } from "./pen.js";
import { Player } from "./player.js";
import { listenToPointers } from "./pointers.js";
import { Captcha, Rank, decode, isWorldName, join } from "./protocol.js";
import { Painter } from "./render.js";
import { showPlace, showPlayer, showStats, showWaiting } from "./status.js";
import { decodeText } from "./text.js";
import { Toolbar } from "./toolbar.js";
import { View } from "./view.js";

const TICK_MS = 66;
const TILE_REFRESH_MS = 2000;
/** Browsers refuse frequent changes to their history. */
const URL_DELAY_MS = 250;

const canvas = element("world", HTMLCanvasElement);
/** @type {Map<number, import("./render.js").Spot>} */
const cursors = new Map();
/** Why the player is not in the world. */
let absence = "Connecting…";
let frameDue = false;
let moved = false;
let urlTimer = 0;

const notice = new Notice();
const connection = new Connection(socketUrl, {
  message: onMessage,
  close: onClose,
  probe: (insists) => isJoined() && loader.probe(insists),
});
const camera = new Camera(onCameraChange);
const loader = new Loader(connection.send);
const map = new WorldMap(mapUrl, redraw);
const view = new View(camera, loader, map);
const painter = new Painter(canvas, view);
const cursor = new Cursor(camera, connection.send);
const player = new Player(connection, report);
const { outbox, quota } = player;
const pen = new Pen({ chunks: loader.chunks, cursor, quota, connection, obstacle, warn: notice.warn, report });
const chat = new Chat(player, notice.warn);
const passwordPrompt = new PasswordPrompt(player);
const inspector = new Inspector(player, redraw);
const toolbar = new Toolbar(pen, {
  in: () => camera.glideBy(2),
  out: () => camera.glideBy(0.5),
  fit,
  discard: redrawing(() => pen.discard()),
});

const isJoined = () => player.id !== undefined;

/** @type {import("./protocol.js").Handlers} */
const handlers = {
  captcha(state) {
    if (state === Captcha.OK) connection.send(join(world));
    if (state === Captcha.WAITING) absence = "This page cannot answer the server's captcha.";
  },
  id(id) {
    absence = "";
    player.enter(id);
    loader.reset();
    cursor.reset();
  },
  rank(rank) {
    player.setRank(rank);
    toolbar.offerWho(rank >= Rank.MODERATOR);
  },
  pixel(author, x, y, color) {
    loader.onPixel(x, y, color);
    if (author === player.id) pen.confirm(x, y, color);
  },
  cursor(id, x, y, color) {
    if (id !== player.id) cursors.set(id, { x, y, color });
  },
  left: (id) => cursors.delete(id),
  quota: quota.setRate,
  chunk: loader.onChunk,
  tile: loader.onTile,
  protection: loader.chunks.setLocked,
  teleport: camera.moveTo,
};

/** @param {ArrayBuffer | string} message */
function onMessage(message) {
  if (typeof message === "string") {
    const text = decodeText(message);
    player.hear(text);
    pen.hear(text);
    if (![outbox.hear(text), inspector.hear(text)].includes(true)) chat.add(text);
    return;
  }
  loader.count(message, () => decode(message, handlers));
  view.ask(isJoined());
  redraw();
}

/** @param {string} reason */
function onClose(reason) {
  absence = `Disconnected${reason && ` (${reason})`}. Trying again…`;
  if (isJoined() && !reason && pen.hasJustDrawn) report("The connection broke as you drew. Check your last pixels.");
  inspector.onDisconnect();
  player.leave();
  pen.rewind();
  cursors.clear();
  redraw();
}

/**
 * Tells of a loss, in a way that is still there for somebody who looked away.
 * @param {string} text
 */
function report(text) {
  notice.warn(text);
  chat.add({ kind: "error", text });
}

/**
 * Why a pixel cannot be drawn, if it cannot.
 * @param {number} x
 * @param {number} y
 */
function obstacle(x, y) {
  passwordPrompt.isDeclined = false;
  const isProtected = player.rank < Rank.MODERATOR && loader.chunks.isLocked(x >> 4, y >> 4);
  return player.obstacle ?? view.obstacle(x, y) ?? (isProtected ? "This chunk is protected." : undefined);
}

/** @param {number[]} at */
function inspect(at) {
  const [x, y] = at.map(Math.floor);
  const refusal = view.obstacle(x, y);
  if (refusal) notice.warn(refusal);
  else inspector.inspect(x, y);
}

function useTool() {
  camera.settle();
  const middle = [camera.x, camera.y];
  if (toolbar.tool === "who") return inspect(middle);
  if (toolbar.tool === "move") return notice.warn("Choose a colour, and then Enter draws in the middle.");
  pen.line(middle, middle);
  pen.commit();
  pen.lift();
}

async function fit() {
  try {
    const drawn = await map.findDrawn();
    if (drawn) camera.fit(drawn);
    else notice.warn("Nothing is drawn in this world yet.");
  } catch (error) {
    notice.warn(`Cannot find what is drawn: ${/** @type {Error} */ (error).message}.`);
  }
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

/**
 * @template {unknown[]} Arguments
 * @param {(...parts: Arguments) => void} action
 * @returns {(...parts: Arguments) => void}
 */
function redrawing(action) {
  return (...parts) => {
    action(...parts);
    redraw();
  };
}

function frame() {
  frameDue = false;
  camera.step();
  if (moved) view.look();
  moved = false;
  view.ask(isJoined());
  const chosen = inspector.pixel ? [inspector.pixel] : [];
  const isAiming = cursor.isAimedByKeys && toolbar.tool !== "move";
  if (isAiming) chosen.push({ x: Math.floor(camera.x), y: Math.floor(camera.y) });
  painter.paint(pen.marks(), cursors.values(), chosen);
  showPanels();
}

function tick() {
  connection.tick();
  view.ask(isJoined());
  if (isJoined()) {
    if (pen.tick()) redraw();
    cursor.tick(pen.color);
    outbox.tick();
    loader.keepLive();
    view.explain();
  }
  if (!frameDue || document.hidden) showPanels();
}

function showPanels() {
  const trouble = connection.isSilent ? "The server is not answering. What you see may be out of date." : absence;
  notice.set("connection", trouble);
  notice.set("view", trouble ? "" : view.fault);
  document.body.dataset.state = trouble ? "offline" : view.complete && !moved ? "complete" : "loading";
  showPlace(camera, view.ageMs);
  showPlayer(player);
  showWaiting(pen.waiting, trouble ? 0 : quota.perSecond);
  showStats(loader.stats);
  show("stats", !view.isMap);
  chat.showWaiting();
  passwordPrompt.update();
}

function start() {
  listenToPointers(canvas, camera, {
    tool: () => toolbar.tool,
    draw: redrawing(pen.line),
    commit: pen.commit,
    lift: redrawing(pen.lift),
    warn: notice.warn,
    inspect,
    point: (at) => cursor.point(at) && redraw(),
  });
  listenToKeys(canvas, camera, {
    setTool: toolbar.setTool,
    use: useTool,
    fit,
    escape() {
      inspector.close();
      passwordPrompt.isDeclined = true;
    },
    aim: redrawing(() => cursor.point(undefined)),
  });
  const resize = () => camera.resize(canvas.getBoundingClientRect());
  addEventListener("resize", resize);
  // By the time of the event, the page may have written the old place over the new.
  addEventListener("hashchange", (event) => (camera.hash = new URL(event.newURL).hash));
  // A page that is kept for the Back button would stay in the world, as a cursor that never moves.
  addEventListener("pagehide", () => connection.drop(""));
  setInterval(tick, TICK_MS);
  setInterval(() => loader.refreshTiles() && redraw(), TILE_REFRESH_MS);
  pen.queue(guardLeaving(() => pen.waiting + outbox.lines.length > 0, () => pen.marks()));
  resize();
  camera.hash = location.hash;
  focusWorld();
  connection.open();
}

document.title = `${world} · chunkwire`;
setText("name", world);
show("misnamed", !isWorldName(world));
show("panels", isWorldName(world));
if (isWorldName(world)) start();
