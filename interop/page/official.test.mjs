// OWOP's own browser client, unchanged. CHUNKWIRE_OFFICIAL_CLIENT names the folder of its build.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { PASSWORD, eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";

const folder = process.env.CHUNKWIRE_OFFICIAL_CLIENT;
const skip = !folder && "CHUNKWIRE_OFFICIAL_CLIENT does not name a build of the official client";
const { server, open } = skip ? {} : setUp(() => {}, "--static", folder);

const idOf = (page) => page.evaluate(() => window.OWOP.player.id);

const hasRank = (page, rank) =>
  page.waitForFunction((rank) => window.OWOP?.misc.world && window.OWOP.player.rank === rank, rank);

const shows = (page, text) =>
  page.locator("#chat-messages li", { hasText: text }).first().waitFor({ state: "visible" });

async function say(page, line) {
  await page.fill("#chat-input", line);
  await page.press("#chat-input", "Enter");
}

/** Opens the client, and counts its WebSockets so that no reconnection goes unseen. */
async function enter(t, world, rank) {
  const sockets = [];
  const intercept = (page) => {
    page.on("websocket", (socket) => sockets.push(socket));
    // It does not connect until its notice about cookies has been accepted.
    return page.context().addCookies([{ name: "nagAccepted", value: "true", url: server.origin }]);
  };
  const page = await open(t, `/${world}`, { intercept, asksOthers: true });
  await hasRank(page, rank);
  return { page, sockets };
}

test("the official client remembers a locked world's password and a nick", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "locked");
  await admin.says("/setworldpass open sesame", /^Saved/);
  const { page, sockets } = await enter(t, "locked", 0);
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
  assert.equal(sockets.length, 2);
});

test("it stays through a demotion, and shows why it was kicked", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "ranks");
  const { page, sockets } = await enter(t, "ranks", 1);
  const id = await idOf(page);
  for (const rank of [3, 2, 0]) admin.chat.send(`/setrank ${id} ${rank}`);
  await hasRank(page, 0);
  await say(page, "still here");
  await shows(page, `${id}: still here`);
  assert.deepEqual(sockets.map((socket) => socket.isClosed()), [false]);

  admin.chat.send(`/kick ${id} Too <b>loud</b>.`);
  await eventually(() => assert.ok(sockets[0].isClosed()));
  await shows(page, "You have been kicked from this world. Too <b>loud</b>.");
});

test("it shows lines, nicks and the message of the day as text", { skip }, async (t) => {
  const admin = await joinAdmin(t, server, "markup");
  await admin.says("/setprop motd <u>Welcome</u> &amp; enjoy", /^Saved/);
  const { page } = await enter(t, "markup", 1);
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
  assert.equal(await page.locator("#chat-messages :is(b, i, s, u)").count(), 0);
});
