// Drawing, chat, and other players.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin, joinBot } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { drag, say } from "./doing.mjs";
import { RED, WHITE, reaches, reads, shows, showsImage, texts, warns } from "./seeing.mjs";

const { server, open } = setUp(() => {});

/** Opens an empty world, with pixel (-1000, -2000) at (400, 300) and 8 screen pixels to each. */
async function openEmpty(t, world, options) {
  const page = await open(t, `/${world}#-1000,-2000,8`, options);
  await reaches(page, "complete");
  return page;
}

const isStored = (world, x, y, color) =>
  eventually(async () => assert.deepEqual(await server.storedPixel(world, x, y), color));

test("a stroke longer than the quota is stored whole, and others see it", async (t) => {
  const watcher = await openEmpty(t, "stroke");
  const page = await openEmpty(t, "stroke");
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
  const page = await openEmpty(t, "tap", { hasTouch: true });
  await page.$eval("#color", (picker) => {
    picker.value = "#123456";
    picker.dispatchEvent(new Event("input"));
  });
  await page.touchscreen.tap(404 + 80, 304);
  await isStored("tap", -990, -2000, [0x12, 0x34, 0x56]);
  await page.focus("canvas");
  await page.keyboard.down("Shift");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.up("Shift");
  await page.keyboard.press("Enter");
  await isStored("tap", -1000, -2001, [0x12, 0x34, 0x56]);
});

test("a pixel shows at once, and is taken back if the server never confirms it", async (t) => {
  const script = () => (window.onSend = (message) => message.length !== 11);
  const page = await openEmpty(t, "lost", { script });
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await shows(page, 404, 304, RED);
  await shows(page, 404, 304, WHITE);
  await warns(page, "did not take");
});

test("others' pixels, erases, protection and cursors arrive", async (t) => {
  const page = await openEmpty(t, "others");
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

test("chat goes both ways, and stays text", async (t) => {
  const page = await openEmpty(t, "chat");
  const bot = await joinBot(t, server, "chat");
  const markup = `<img src="/x"><i>slanted</i> &amp; "quoted"`;
  bot.chat.send(markup);
  await reads(page, "#log li", `${bot.player.id}: ${markup}`);
  assert.equal(await page.$("#log img, #log i"), null);
  await say(page, "héllo");
  await eventually(() => assert.match(bot.chat.messages.at(-1), /^\d+: héllo$/));
});

test("an admin's line and nick, the message of the day and a kick's reason stay text", async (t) => {
  const admin = await joinAdmin(t, server, "staff");
  await admin.says("/setprop motd <u>Welcome</u> &amp; enjoy", /^Saved/);
  const page = await openEmpty(t, "staff");
  admin.chat.send("/nick <i>Boss</i>");
  admin.chat.send(`1 <b>2</b> &lt; "3"`);
  const lines = ["<u>Welcome</u> &amp; enjoy", `(A) <i>Boss</i>: 1 <b>2</b> &lt; "3"`];
  await eventually(async () => {
    assert.deepEqual(await texts(page, "#log li"), lines);
  });
  await say(page, "hello");
  const [id] = await eventually(() => [...admin.chat.messages.at(-1).match(/^\d+(?=: hello)/)]);
  admin.chat.send(`/kick ${id} Too <b>loud</b>.`);
  await warns(page, "Too <b>loud</b>.");
});

test("after a restart the page reconnects, shows what it missed, and draws", async (t) => {
  const page = await open(t, "/restart#0,0,4");
  await reaches(page, "complete");
  await server.stop();
  await reaches(page, "offline");
  await warns(page, "Trying again");
  await server.run("fill", "restart", "--regions", "-1,-1,2,2", "--pattern", "noise");
  await server.start();
  await showsImage(page, await server.stored("restart", [-100, -75, 200, 150]), 4);
  await page.keyboard.press("d");
  await page.mouse.click(398, 298);
  await isStored("restart", -1, -1, RED);
});
