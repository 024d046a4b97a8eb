// OWOP's own browser client, unchanged. CHUNKWIRE_OFFICIAL_CLIENT names the folder of its build.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PNG } from "pngjs";

import { joinAdmin } from "../support/bot.mjs";
import { PASSWORD, eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { enter } from "./doing.mjs";
import { WHITE, reads } from "./seeing.mjs";

const folder = process.env.CHUNKWIRE_OFFICIAL_CLIENT;
const skip = !folder && "CHUNKWIRE_OFFICIAL_CLIENT does not name a build of the official client";
const { server, open } = skip ? {} : setUp(() => {}, "--static", folder, "--nearby");

const idOf = (page) => page.evaluate(() => window.OWOP.player.id);

const hasRank = (page, rank) =>
  eventually(async () => {
    assert.equal(await page.evaluate(() => window.OWOP?.misc.world && window.OWOP.player.rank), rank);
  });

const shows = (page, text) => reads(page, "#chat-messages li", text);

const say = (page, line) => enter(page, "#chat-input", line);

/** Whether each of its WebSockets is open, so that no reconnection goes unseen. */
const sockets = (page) =>
  page.evaluate(() => window.sockets.map((socket) => socket.readyState === WebSocket.OPEN));

async function join(t, world, rank) {
  // It does not connect until its notice about cookies has been accepted.
  const script = () => (document.cookie = "nagAccepted=true");
  const page = await open(t, `/${world}`, { script, isForeign: true });
  await hasRank(page, rank);
  return page;
}

test("the official client remembers a locked world's password and a nick", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "locked");
  await admin.says("/setworldpass open sesame", /^Saved/);
  const page = await join(t, "locked", 0);
  await shows(page, "This world has a password");
  await say(page, "/pass open sesame");
  await hasRank(page, 1);
  await say(page, "/nick Ada");
  await shows(page, "Your nickname is now Ada.");

  await page.reload();
  await hasRank(page, 1);
  await shows(page, "Your nickname is now Ada.");
  await say(page, "back again");
  await shows(page, `[${await idOf(page)}] Ada: back again`);
  await eventually(async () => {
    await page.evaluate(() => window.OWOP.world.setPixel(1, 2, [3, 4, 5]));
    assert.deepEqual(await server.storedPixel("locked", 1, 2), [3, 4, 5]);
  });
  assert.deepEqual(await sockets(page), [true]);
});

test("it stays through a demotion, and shows why it was kicked", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "ranks");
  const page = await join(t, "ranks", 1);
  const id = await idOf(page);
  for (const rank of [3, 2, 0]) admin.chat.send(`/setrank ${id} ${rank}`);
  await hasRank(page, 0);
  await say(page, "still here");
  await shows(page, `${id}: still here`);
  assert.deepEqual(await sockets(page), [true]);

  admin.chat.send(`/kick ${id} Too <b>loud</b>.`);
  await eventually(async () => assert.deepEqual(await sockets(page), [false]));
  await shows(page, "You have been kicked from this world. Too <b>loud</b>.");
});

test("it shows lines, nicks and the message of the day as text", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "markup");
  await admin.says("/setprop motd <u>Welcome</u> &amp; enjoy", /^Saved/);
  const page = await join(t, "markup", 1);
  await shows(page, "<u>Welcome</u> &amp; enjoy");
  admin.chat.send("/nick <i>Boss</i>");
  admin.chat.send("1 <b>2</b>");
  await shows(page, "(A) <i>Boss</i>: 1 <b>2</b>");
  await say(page, "/nick <s>me</s>");
  await say(page, "<b>mine</b>");
  await shows(page, `[${await idOf(page)}] <s>me</s>: <b>mine</b>`);
  await say(page, `/adminlogin ${PASSWORD}`);
  await hasRank(page, 3);
  await say(page, `"3" &lt; <b>4</b>`);
  await shows(page, `(A) <s>me</s>: "3" &lt; <b>4</b>`);
  assert.equal(await page.$("#chat-messages :is(b, i, s, u)"), null);
});

test("it goes far away while another draws, comes back, and shows the truth", { skip }, async (t) => {
  const page = await join(t, "away", 1);
  const pixel = (x, y) => page.evaluate((x, y) => window.OWOP.world.getPixel(x, y), x, y);
  const holds = (x, y, color) => eventually(async () => assert.deepEqual(await pixel(x, y), color));
  const [admin, id] = [await joinAdmin(t, server, "away"), await idOf(page)];
  const lookAt = (x, y) => admin.says(`/tp ${id} ${x} ${y}`, /^Teleported/);
  await page.mouse.move(400, 300);
  await holds(3, 4, WHITE);

  // Seventeen regions are out of hearing, and near enough for the client to keep its chunks.
  await lookAt(17 * 256 + 128, 0);
  await holds(17 * 256 + 128, 0, WHITE);
  await admin.seesCursor(id, 17 * 256 + 128, 0);
  admin.world.setPixel(3, 4, [9, 8, 7]);
  admin.world.clearChunk(-1, -1, [0, 200, 0]);
  admin.world.setPixel(17 * 256 + 128, 0, [1, 2, 3]);
  await holds(17 * 256 + 128, 0, [1, 2, 3]);
  assert.deepEqual(await pixel(3, 4), WHITE, "it has kept the chunk, and heard nothing of it");

  await lookAt(0, 0);
  await holds(3, 4, [9, 8, 7]);
  await holds(-5, -5, [0, 200, 0]);
  await eventually(async () => {
    const shown = PNG.sync.read(Buffer.from(await page.screenshot({ clip: { x: 456, y: 372, width: 1, height: 1 } })));
    assert.deepEqual([...shown.data.subarray(0, 3)], [9, 8, 7]);
  });
  assert.deepEqual(await sockets(page), [true]);
});
