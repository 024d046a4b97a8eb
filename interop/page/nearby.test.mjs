// A server with --nearby tells a viewer only of what is near. The page still shows the truth.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { drag, go, touch } from "./doing.mjs";
import { WHITE, hasHash, reaches, reads, shows, showsImage } from "./seeing.mjs";

const { server, open } = setUp(() => {}, "--nearby");

const BLUE = [0, 0, 255];
/** The middle of the 20th region to the right. */
const FAR = 20 * 256 + 128;

/** Notes the player's id, and counts the chunks that the page asks for and those sent unasked. */
function script() {
  window.counts = { asked: 0, unasked: 0 };
  window.onSend = ({ length }) => void (window.counts.asked += length % 8 === 6 ? length >> 3 : 0);
  window.onReceive = ({ data }) => {
    if (typeof data === "string") return;
    const view = new DataView(data);
    if (view.getUint8(0) === 0x00) window.id = view.getUint32(1, true);
    if (view.getUint8(0) === 0x02) window.counts.unasked++;
  };
}

async function openWorld(t, world, hash, options) {
  const page = await open(t, `/${world}${hash}`, { script, ...options });
  await reaches(page, "complete");
  return { page, admin: await joinAdmin(t, server, world), id: await page.evaluate(() => window.id) };
}

test("it goes far away while another draws, comes back, and shows the truth", async (t) => {
  const { page, admin, id } = await openWorld(t, "away", "#0,0,4");
  await go(page, `#${FAR},0,4`);
  await admin.seesCursor(id, FAR, 0);
  await reaches(page, "complete");
  admin.world.setPixel(3, 4, [9, 8, 7]);
  admin.world.clearChunk(-2, -2, BLUE);
  admin.world.setPixel(FAR - 10, 0, BLUE);
  await shows(page, 362, 302, BLUE);
  const before = await page.evaluate(() => window.counts);
  assert.equal(before.unasked, 0, "it has heard nothing of what it left behind");

  await go(page, "#0,0,4");
  await eventually(async () => assert.deepEqual(await server.storedPixel("away", -20, -20), BLUE));
  await showsImage(page, await server.stored("away", [-100, -75, 200, 150]), 4);
  assert.deepEqual(await page.evaluate(() => window.counts), { asked: before.asked, unasked: 2 });
});

test("the cursor follows keys, fingers, the wheel and a teleport", async (t) => {
  const { page, admin, id } = await openWorld(t, "follow", "#0,0,1", { hasTouch: true });
  await page.keyboard.press("ArrowRight");
  await admin.seesCursor(id, 64, 0);
  await touch(page, [[500, 300], [300, 200]]);
  await admin.seesCursor(id, 164, 0);
  await page.mouse.move(600, 300);
  await page.mouse.wheel({ deltaY: -300 });
  await hasHash(page, "#364,100,2");
  await admin.seesCursor(id, 464, 100);
  await page.keyboard.press("+");
  await admin.seesCursor(id, 364, 100);
  admin.chat.send(`/tp ${id} -9000 9000`);
  await admin.seesCursor(id, -9000, 9000);
});

test("after a stroke, others see the cursor where the mouse rests", async (t) => {
  const { page, admin, id } = await openWorld(t, "rest", "#0,0,8");
  await page.keyboard.press("d");
  await drag(page, [404, 304], [564, 304]);
  await go(page, `#${FAR},0,8`);
  await page.mouse.move(80, 140);
  await eventually(async () => assert.notDeepEqual(await server.storedPixel("rest", 20, 0), WHITE));
  await admin.seesCursor(id, FAR - 40, -20);
});

test("a view of 40 regions is live at both ends", async (t) => {
  const { page, admin, id } = await openWorld(t, "wide", "#0,128,0.25", { width: 2560, height: 64 });
  await page.mouse.move(1280, 32);
  await admin.seesCursor(id, 0, 128);
  for (const x of [-319, 318]) admin.world.clearChunk(x, 8, BLUE);
  await shows(page, 6, 34, BLUE);
  await shows(page, 2554, 34, BLUE);
});

test("an overview says how old it is, and catches up with edits that are not announced", async (t) => {
  const { page, admin } = await openWorld(t, "afar", "#0,0,0.0625", { width: 400, height: 300 });
  await reads(page, "header", /Overview, \d+ s old/);
  admin.world.clearChunk(-30, 20, BLUE);
  await shows(page, 170, 170, BLUE);
});
