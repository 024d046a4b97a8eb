// Drawing, and what others draw.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { drag, go, logInAs } from "./doing.mjs";
import { RED, WHITE, lacks, reaches, reads, shows, warns } from "./seeing.mjs";

const { server, open, openNear } = setUp(() => {}, "--hide", "-1000,-1990,10,10");

test("a stroke longer than the quota is stored whole, and others see it", async (t) => {
  const watcher = await openNear(t, "stroke");
  const page = await openNear(t, "stroke");
  await page.click("[title=red]");
  await drag(page, [164, 204], [636, 204]);
  await shows(watcher, 636, 206, RED);
  await eventually(async () => {
    const { data } = await server.stored("stroke", [-1031, -2012, 62, 1]);
    const expected = [WHITE, ...Array(60).fill(RED), WHITE].flatMap((color) => [...color, 255]);
    assert.deepEqual([...data], expected);
  });
  await shows(page, 164, 204, RED);
});

test("any colour can be drawn, by a tap or by keys", async (t) => {
  const page = await openNear(t, "tap", { hasTouch: true });
  await page.$eval("#color", (picker) => {
    picker.value = "#123456";
    picker.dispatchEvent(new Event("input"));
  });
  await page.touchscreen.tap(404 + 80, 304);
  await server.stores("tap", -990, -2000, [0x12, 0x34, 0x56]);
  await page.focus("canvas");
  await page.keyboard.down("Shift");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.up("Shift");
  await page.keyboard.press("Enter");
  await server.stores("tap", -1000, -2001, [0x12, 0x34, 0x56]);
});

test("others' pixels, erases, protection and cursors arrive", async (t) => {
  const page = await openNear(t, "others");
  const bot = await joinAdmin(t, server, "others");
  bot.world.clearChunk(-63, -125, [0, 200, 0]);
  bot.world.protectChunk(-63, -125);
  bot.world.setPixel(-1001, -1999, [9, 8, 7]);
  bot.world.move(-980, -2010);
  await shows(page, 396, 312, [9, 8, 7]);
  await shows(page, 404, 304, [0, 200, 0]);
  await shows(page, 568 + 7, 228 + 7, [9, 8, 7]);
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await warns(page, "protected");
  bot.destroy();
  await shows(page, 568 + 7, 228 + 7, WHITE);
});

test("tiles catch up with edits", async (t) => {
  const page = await open(t, "/afar#0,0,0.0625");
  await reaches(page, "complete");
  const bot = await joinAdmin(t, server, "afar");
  bot.world.clearChunk(-30, 20, [0, 0, 255]);
  await shows(page, 370, 320, [0, 0, 255]);
});

test("an admin's quick stroke of 800 pixels is solid", async (t) => {
  const page = await open(t, "/solid#0,0,1", { width: 1000 });
  await reaches(page, "complete");
  await logInAs(page, "admin");
  await page.click("[title=red]");
  await drag(page, [100, 300], [500, 300], [899, 300]);
  await eventually(async () => {
    const { data } = await server.stored("solid", [-400, 0, 800, 1]);
    assert.deepEqual([...data], Array(800).fill([...RED, 255]).flat());
  });
  await lacks(page, "#waiting");
});

test("Enter draws after a click on a colour or on any other button", async (t) => {
  const page = await openNear(t, "enter");
  await page.click("[title=blue]");
  await page.keyboard.press("Enter");
  await server.stores("enter", -1000, -2000, [0x00, 0x69, 0xdb]);
  await page.click("[title=black]");
  await page.click("#in");
  await page.keyboard.press("Enter");
  await server.stores("enter", -1000, -2000, [0, 0, 0]);
});

test("a pixel that cannot be drawn gets the real reason", async (t) => {
  const page = await openNear(t, "reasons");
  await page.keyboard.press("d");
  await drag(page, [404, 388], [476, 388]);
  await reads(page, "#log li", "The server refused 10 pixels: it is not allowed here.");
  await shows(page, 404, 388, WHITE);
  for (const [hash, reason] of [["#16777215,0,8", "past the edge of the world"], ["#0,0,0.1", "Zoom in"]]) {
    await go(page, hash);
    await eventually(async () => {
      await page.mouse.click(500, 300);
      assert.match(await page.$eval("#notice", (notice) => notice.innerText), new RegExp(reason));
    });
  }
});
