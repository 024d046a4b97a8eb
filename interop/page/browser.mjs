// Headless Chromium on the viewer page of a real server.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";

import { chromium } from "playwright-core";
import { PNG } from "pngjs";

import { Server, eventually } from "../support/server.mjs";

const QUIET_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--autoplay-policy=no-user-gesture-required",
  // Whatever a page or the browser asks for, only loopback can be reached.
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

function findChromium() {
  const folders = process.env.PATH.split(path.delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const found = process.env.CHROMIUM ?? candidates.find((file) => existsSync(file));
  assert.ok(found, "put chromium on PATH, or its path in CHROMIUM");
  return found;
}

/** Gives a test file a browser, and a server on which `prepare` has made worlds. */
export function setUp(prepare, ...serverOptions) {
  const server = new Server();
  let browser;
  before(async () => {
    await prepare(server);
    await server.start(...serverOptions);
    browser = await chromium.launch({ executablePath: findChromium(), args: QUIET_FLAGS });
  });
  after(() => Promise.all([browser?.close(), server.remove()]));

  /**
   * Opens a tab. The test fails on any error in it. Requests to other hosts are blocked, and fail it
   * too, unless the page is known as one that `asksOthers`.
   */
  async function open(test, address, { intercept, asksOthers, ...options } = {}) {
    const context = await browser.newContext({ viewport: { width: 800, height: 600 }, ...options });
    const page = await context.newPage();
    const faults = [];
    const isOwn = (url) => new URL(url).host === new URL(server.origin).host;
    page.setDefaultTimeout(60_000);
    await page.route(
      (url) => !isOwn(url),
      (route) => route.abort().then(() => asksOthers || faults.push(route.request().url())),
    );
    page.on("websocket", (socket) => isOwn(socket.url()) || faults.push(socket.url()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      const refused = message.text().startsWith("WebSocket connection to");
      const blocked = asksOthers && message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !refused && !blocked) faults.push(message.text());
    });
    test.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    await intercept?.(page);
    await page.goto(server.origin + address);
    return page;
  }

  return { server, open };
}

export const reaches = (page, state) =>
  page.locator(`body[data-state=${state}]`).waitFor({ state: "attached" });

export const hasHash = (page, hash) =>
  eventually(() => assert.equal(new URL(page.url()).hash, hash));

export const stat = async (page, name) =>
  parseInt((await page.textContent(`#${name}`)).replaceAll(",", ""));

/** The canvas, as `{ width, height, data }` with RGBA. */
export async function canvas(page) {
  const url = await page.evaluate(() => document.querySelector("canvas").toDataURL());
  return PNG.sync.read(Buffer.from(url.split(",")[1], "base64"));
}

export const pixelOf = ({ width, data }, x, y) =>
  [0, 1, 2].map((channel) => data[(y * width + x) * 4 + channel]);

/** Waits until a point of the canvas has a colour. */
export const shows = (page, x, y, color) =>
  eventually(async () => assert.deepEqual(pixelOf(await canvas(page), x, y), color));

/** Waits until the canvas is `image`, enlarged by a whole number. */
export function showsImage(page, image, scale = 1) {
  return eventually(async () => {
    const shown = await canvas(page);
    assert.deepEqual([shown.width, shown.height], [image.width * scale, image.height * scale]);
    for (let y = 0; y < shown.height; y++) {
      for (let x = 0; x < shown.width; x++) {
        const at = Math.floor(y / scale) * image.width + Math.floor(x / scale);
        if (shown.data.readUInt32LE((y * shown.width + x) * 4) !== image.data.readUInt32LE(at * 4)) {
          assert.fail(`the canvas differs at ${x}, ${y}`);
        }
      }
    }
  });
}
