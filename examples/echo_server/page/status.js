// The panels in the top corners: the place, the player, and what the last view cost.

import { counted, element, setText, show } from "./dom.js";
import { RANK_NAMES } from "./player.js";

/** Most pixels are confirmed sooner, and a panel that flashed up for each would only be in the way. */
const WAITING_MS = 500;

/** When the pixels that wait began to. */
let waitingSince = Infinity;

/** @param {number} number */
const whole = (number) => Math.round(number).toLocaleString("en");

/** @type {(camera: import("./camera.js").Camera, ageMs: number | undefined) => void} */
export const showPlace = ({ x, y, zoom }, ageMs) => {
  const scale = zoom < 0.02 ? `1:${whole(1 / zoom)}` : `${Math.round(zoom * 100)}%`;
  setText("position", `${Math.round(x)}, ${Math.round(y)} · ${scale}`);
  setText("age", ageMs === undefined ? "" : `Overview, ${whole(ageMs / 1000)} s old`);
};

/** @param {import("./player.js").Player} player */
export function showPlayer({ id, nick, rank, quota }) {
  const name = nick === undefined ? `Player ${id}` : `[${id}] ${nick}`;
  setText("player", id === undefined ? "" : `${name} · ${RANK_NAMES[rank]}`);
  const isLimited = quota.perSecond > 0 && quota.perSecond < Infinity;
  const otherwise = id === undefined ? "" : quota.perSecond > 0 ? "No limit on pixels" : "May not draw";
  setText("quota", isLimited ? `${whole(quota.left)} of ${counted(quota.amount, "pixel")} left` : otherwise);
  show("meter", isLimited);
  if (isLimited) element("meter", HTMLProgressElement).value = quota.left / quota.amount;
}

/** @type {(pixels: number, perSecond: number) => void} */
export const showWaiting = (pixels, perSecond) => {
  const seconds = perSecond > 0 ? pixels / perSecond : 0;
  const wait = seconds >= 2 ? `, about ${whole(seconds)} s to go` : " yet";
  waitingSince = pixels > 0 ? Math.min(waitingSince, performance.now()) : Infinity;
  setText("backlog", `${counted(pixels, "pixel")} not saved${wait}`);
  show("waiting", performance.now() - waitingSince > WAITING_MS);
};

/** @param {import("./loader.js").Stats} stats */
export function showStats(stats) {
  for (const name of /** @type {const} */ (["chunks", "tiles", "messages", "bytes"])) setText(name, whole(stats[name]));
  setText("time", `${whole(stats.milliseconds)} ms`);
}
