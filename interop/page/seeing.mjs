// What a page shows. Each check waits until it holds.

import assert from "node:assert/strict";

import { PNG } from "pngjs";

import { eventually } from "../support/server.mjs";

export const WHITE = [255, 255, 255];
/** The page's first colour. */
export const RED = [0xe4, 0x3b, 0x44];

export const reaches = (page, state) =>
  eventually(async () => assert.equal(await page.evaluate(() => document.body.dataset.state), state));

export const hasHash = (page, hash) =>
  eventually(async () => assert.equal(await page.evaluate(() => location.hash), hash));

/** The text of each visible element that `selector` finds. */
export const texts = (page, selector) =>
  page.evaluate((selector) => {
    const visible = [...document.querySelectorAll(selector)].filter((found) => found.checkVisibility());
    return visible.map((found) => found.innerText);
  }, selector);

/** Waits for a visible element that has a text, or matches a pattern. */
export const reads = (page, selector, wanted) =>
  eventually(async () => {
    const found = await texts(page, selector);
    const fits = (text) => (wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted));
    assert.ok(found.some(fits), `${selector} lacks ${wanted}: ${JSON.stringify(found)}`);
  });

export const warns = (page, wanted) => reads(page, "#notice", wanted);

export const lacks = (page, selector) => eventually(async () => assert.deepEqual(await texts(page, selector), []));

export const valueOf = (page, selector) => page.$eval(selector, (field) => field.value);

export const idOf = async (page) => Number((await texts(page, "#player"))[0].match(/\d+/));

/** Whether the browser would ask before leaving. */
export const guardsLeaving = (page) =>
  page.evaluate(() => !window.dispatchEvent(new Event("beforeunload", { cancelable: true })));

export const stat = async (page, name) =>
  parseInt((await page.$eval(`#${name}`, (found) => found.textContent)).replaceAll(",", ""));

export const pointOf = (page, x, y) =>
  page.evaluate(
    (x, y) => [...document.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)],
    x,
    y,
  );

/** Waits until a point of the canvas has a colour. */
export const shows = (page, x, y, color) =>
  eventually(async () => assert.deepEqual(await pointOf(page, x, y), color));

/** The canvas, as `{ width, height, data }` with RGBA. */
export async function canvas(page) {
  const url = await page.evaluate(() => document.querySelector("canvas").toDataURL());
  return PNG.sync.read(Buffer.from(url.split(",")[1], "base64"));
}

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
