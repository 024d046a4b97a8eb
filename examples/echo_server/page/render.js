// Draws one frame.

import { contains } from "./layer.js";
import { colorToCss } from "./protocol.js";

/** @typedef {{ x: number, y: number, color: number }} Spot */

const UNLOADED = "#131a26";

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./camera.js").Camera} camera
 * @param {import("./loader.js").Loader} loader
 * @param {Iterable<Spot>} marks the user's unconfirmed pixels
 * @param {Iterable<Spot>} cursors other players
 */
export function render(canvas, camera, loader, marks, cursors) {
  const scale = devicePixelRatio;
  const [width, height] = [camera.width, camera.height].map((length) => Math.round(length * scale));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { alpha: false });
  if (!context) return;

  /**
   * A square of the world, on whole pixels of the canvas, so that neighbours leave no seam.
   * @type {(x: number, y: number, size: number) => [number, number, number, number]}
   */
  const place = (x, y, size) => {
    const edges = [...camera.toScreen(x, y), ...camera.toScreen(x + size, y + size)];
    const [left, top, right, bottom] = edges.map((edge) => Math.round(edge * scale));
    return [left, top, right - left, bottom - top];
  };

  /** @param {import("./layer.js").Layer} layer */
  const drawLayer = ({ sheets, sheetSize }) => {
    const visible = camera.visible(sheetSize);
    const ratio = 256 / (sheetSize * camera.zoom * scale);
    const shrink = 2 ** Math.min(Math.max(Math.floor(Math.log2(ratio)), 0), 4);
    context.imageSmoothingEnabled = ratio > shrink;
    for (const sheet of sheets.values()) {
      if (!contains(visible, sheet.x, sheet.y)) continue;
      const square = place(sheet.x * sheetSize, sheet.y * sheetSize, sheetSize);
      context.drawImage(sheet.canvas(shrink), ...square);
    }
  };

  context.fillStyle = UNLOADED;
  context.fillRect(0, 0, width, height);
  if (!loader.detailed || !loader.complete) drawLayer(loader.tiles);
  if (loader.detailed) drawLayer(loader.chunks);

  for (const { x, y, color } of marks) {
    context.fillStyle = colorToCss(color);
    context.fillRect(...place(x, y, 1));
  }

  context.strokeStyle = "white";
  context.lineWidth = 1.5 * scale;
  const visible = camera.visible(1);
  for (const { x, y, color } of cursors) {
    if (!contains(visible, x, y)) continue;
    // The arrow starts past the player's pixel, and so hides nothing that was just drawn.
    const [left, top] = place(Math.floor(x) + 1, Math.floor(y) + 1, 0);
    context.beginPath();
    for (const [right, down] of [[2, 2], [16, 7], [10, 10], [7, 16]]) {
      context.lineTo(left + right * scale, top + down * scale);
    }
    context.closePath();
    context.fillStyle = colorToCss(color);
    context.fill();
    context.stroke();
  }
}
