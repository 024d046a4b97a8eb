// The map: in the page, from afar, and in stock Leaflet.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";

import { PNG } from "pngjs";

import { joinAdmin } from "../support/bot.mjs";
import { example } from "../support/manual.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { go } from "./doing.mjs";
import { WHITE, guardsLeaving, hasHash, lacks, pointOf, reaches, reads, shows, warns } from "./seeing.mjs";

const EDGE = 2 ** 24;

const { server, open } = setUp(async (server) => {
  await server.run("fill", "main", "--regions", "-2,-2,4,4", "--pattern", "art");
  await server.run("fill", "main", "--regions", "65534,65534,2,2", "--pattern", "noise");
  await server.run("fill", "far", "--regions", "4000,-3000,4,2", "--pattern", "art");
  await server.run("fill", "damaged", "--regions", "-1,0,2,1", "--pattern", "noise");
  await server.damage("damaged", 0, 0);
});

/** The mean of each square of `side` pixels. */
function shrunk({ width, height, data }, side) {
  const sums = new Float64Array(data.length / side ** 2);
  data.forEach((value, at) => {
    const [x, y] = [(at >> 2) % width, Math.floor((at >> 2) / width)];
    sums[(Math.floor(y / side) * (width / side) + Math.floor(x / side)) * 4 + (at & 3)] += value / side ** 2;
  });
  return { width: width / side, height: height / side, data: sums };
}

test("from afar the page shows the means of the stored pixels", async (t) => {
  const page = await open(t, "/far#1024512,-767744,0.03125");
  await reaches(page, "complete");
  const means = shrunk(await server.stored("far", [1024000, -768000, 1024, 512]), 32);
  const shown = await page.$eval("canvas", (canvas) => [
    ...canvas.getContext("2d").getImageData(384, 292, 32, 16).data,
  ]);
  shown.forEach((value, at) => assert.ok(Math.abs(value - means.data[at]) <= 2, `byte ${at} is ${value}`));
  assert.deepEqual(await pointOf(page, 200, 300), WHITE);
});

test("it zooms out by degrees to the whole world, and Fit finds what is drawn", async (t) => {
  const page = await open(t, "/far#-9000000,5000,1");
  await reaches(page, "complete");
  // Frames come when they do, so the page is given a clock that takes 20 ms for each.
  const scales = await page.evaluate(async () => {
    const [seen, start] = [[], performance.now()];
    performance.now = () => start + 20 * seen.length;
    document.querySelector("#out").click();
    while (seen.length < 10) {
      await new Promise(requestAnimationFrame);
      seen.push(parseInt(document.querySelector("#position").textContent.split("·")[1]));
    }
    delete performance.now;
    return seen;
  });
  assert.ok(new Set(scales).size > 4 && scales.at(-1) === 50, String(scales));
  assert.deepEqual(scales, scales.toSorted((a, b) => b - a));

  await page.mouse.move(400, 300);
  for (let turn = 0; turn < 4; turn++) await page.mouse.wheel({ deltaY: 1500 });
  await reads(page, "#position", "0, 0 · 1:65,536");
  await reaches(page, "complete");
  for (const [x, y, out] of [[144, 44, -1], [655, 555, 1]]) {
    assert.deepEqual(await pointOf(page, x, y), WHITE);
    assert.notDeepEqual(await pointOf(page, x + out, y + out), WHITE);
  }
  await shows(page, 410, 288, [0x00, 0x69, 0xdb]); // the frame around what is drawn

  await page.click("#fit");
  await hasHash(page, "#1024512,-767744,0.547");
  await reaches(page, "complete");
  assert.notDeepEqual(await pointOf(page, 125, 165), WHITE);
  assert.deepEqual(await pointOf(page, 115, 155), WHITE);
});

test("a world that does not exist is blank, and its map follows the first edits", async (t) => {
  const page = await open(t, "/fresh#0,0,0.03125");
  await reaches(page, "complete");
  await shows(page, 400, 300, WHITE);
  await page.keyboard.press("f");
  await warns(page, "Nothing is drawn");
  const admin = await joinAdmin(t, server, "fresh");
  for (const chunk of [0, 1, 2, 3]) admin.world.clearChunk(chunk & 1, chunk >> 1, [0, 0, 0]);
  await server.stores("fresh", 31, 31, [0, 0, 0]);
  await eventually(async () => {
    const shown = await pointOf(page, 400, 300);
    assert.ok(Math.max(...shown) <= 2, String(shown));
  });
  await reads(page, "header", /Overview, \d s old/);
});

test("a tile that is refused is not shown as blank, and a busy server is left alone", async (t) => {
  const script = () => {
    const realFetch = fetch;
    window.asked = [];
    window.refusal = ["too busy\n", { status: 503, headers: { "Retry-After": "2" } }];
    window.fetch = async (url, options) => {
      if (url.endsWith(".png")) window.asked.push(performance.now());
      return window.refusal ? new Response(...window.refusal) : realFetch(url, options);
    };
  };
  const page = await open(t, "/main#0,0,0.00001", { script, width: 500, height: 500 });
  await warns(page, "too busy");
  await page.evaluate(() => (window.refusal = ["it is hidden\n", { status: 403 }]));
  await warns(page, "it is hidden");
  assert.notDeepEqual(await pointOf(page, 200, 200), WHITE);
  const [first, second] = await page.evaluate(() => window.asked);
  assert.ok(second - first >= 1990, `it asked again after ${second - first} ms`);
  await page.evaluate(() => (window.refusal = undefined));
  await shows(page, 200, 200, WHITE);
  await lacks(page, "#notice");
});

test("a damaged region is marked and explained, and the rest is served", async (t) => {
  const page = await open(t, "/damaged#0,128,2");
  await warns(page, /striped part cannot be shown: .*damaged/);
  await shows(page, 398, 300, await server.storedPixel("damaged", -1, 128));
  await page.keyboard.press("d");
  await page.mouse.click(500, 300);
  await warns(page, /cannot be changed: .*damaged/);
  assert.ok(!(await guardsLeaving(page)), "no pixel waits");
  await go(page, "#-128,128,8");
  await reaches(page, "complete");
  await lacks(page, "#notice");
});

test("the manual's lines show the world in Leaflet, at the origin and at a corner", async (t) => {
  const site = createServer(async ({ url }, response) => {
    const [, file, type] = url.match(/^\/(node_modules\/leaflet\/dist\/leaflet\.(css|js))$/) ?? [];
    response.setHeader("Content-Type", `text/${{ css: "css", js: "javascript" }[type] ?? "html"}`);
    response.end(file ? await readFile(new URL(`../${file}`, import.meta.url)) : example("html", server));
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const page = await open(t, `http://127.0.0.1:${site.address().port}/`, { isForeign: true });

  /** The 200 x 200 pixels above and to the left of the window's middle. */
  const looksLike = async (x, y) => {
    const stored = await server.stored("main", [x - 200, y - 200, 200, 200]);
    await eventually(async () => {
      const shot = await page.screenshot({ clip: { x: 200, y: 100, width: 200, height: 200 } });
      assert.ok(PNG.sync.read(Buffer.from(shot)).data.equals(stored.data), `it differs near ${x}, ${y}`);
    });
  };
  await looksLike(0, 0);
  await page.evaluate(`void map.setView([${EDGE}, ${EDGE}], 17, { animate: false })`);
  await looksLike(EDGE, EDGE);
  await page.evaluate("void map.setView([0, 0], 0, { animate: false })");
  await eventually(async () => {
    const tiles = await page.$$eval(".leaflet-tile-loaded", (all) => all.map((tile) => tile.src));
    assert.deepEqual(tiles, [`${server.origin}/-/tiles/main/0/0/0.png`]);
  });
});
