// A server that restarts, hangs or is lost.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { disconnect, drag, logInAs, say } from "./doing.mjs";
import { RED, idOf, lacks, reaches, reads, showsImage, texts, valueOf, warns } from "./seeing.mjs";

const { server, open, openNear } = setUp(() => {});

test("after a restart the page reconnects, shows what it missed, and draws", async (t) => {
  const page = await open(t, "/restart#0,0,4");
  await reaches(page, "complete");
  await server.stop();
  await reaches(page, "offline");
  await warns(page, "Trying again");
  await say(page, "anybody?");
  await warns(page, "not connected");
  assert.equal(await valueOf(page, "#say"), "anybody?");
  await page.keyboard.press("Escape");
  await server.run("fill", "restart", "--regions", "-1,-1,2,2", "--pattern", "noise");
  await server.start();
  await showsImage(page, await server.stored("restart", [-100, -75, 200, 150]), 4);
  await page.keyboard.press("d");
  await page.mouse.click(398, 298);
  await server.stores("restart", -1, -1, RED);
});

test("a paused server is noticed, and what was done meanwhile goes through afterwards", async (t) => {
  const page = await openNear(t, "paused");
  await page.keyboard.press("d");
  await server.whilePaused(async () => {
    await drag(page, [404, 304], [476, 304]);
    await say(page, "hello?");
    await warns(page, "The server is not answering");
    await reaches(page, "offline");
    await reads(page, "#waiting", "10 pixels not saved");
    await reads(page, "#unsent", "hello?");
  });
  await reaches(page, "complete");
  await lacks(page, "#waiting, #unsent, #notice");
  await server.stores("paused", -991, -2000, RED);
  assert.deepEqual(await texts(page, "#log li"), [`${await idOf(page)}: hello?`]);
});

test("an admin has the rank and the nick again after a lost connection", async (t) => {
  const page = await openNear(t, "again");
  await logInAs(page, "admin");
  await say(page, "/nick Ada");
  await reads(page, "#player", "Ada");
  await disconnect(page);
  await reads(page, "#log li:nth-child(4)", "Your nickname is now Ada.");
  await say(page, "back");
  await reads(page, "#log li", "(A) Ada: back");
  await reads(page, "#player", "Ada · admin");
  assert.deepEqual(await texts(page, "#log .error"), []);
});

test("a page that is left for another leaves the world, and Back brings it in again", async (t) => {
  const page = await openNear(t, "back");
  const [admin, id] = [await joinAdmin(t, server, "back"), await idOf(page)];
  await admin.seesCursor(id, -1000, -2000);
  await page.goto(`${server.origin}/elsewhere`);
  await eventually(() => assert.equal(admin.players[id], undefined));
  await page.evaluate(() => void setTimeout(() => history.back()));
  await reads(page, "h1", "back");
  await reaches(page, "complete");
  await say(page, "again");
  await eventually(() => assert.match(admin.chat.messages.at(-1), /: again$/));
});

test("a rank that no password gave is lost with a word", async (t) => {
  const page = await openNear(t, "given");
  const admin = await joinAdmin(t, server, "given");
  admin.chat.send(`/setrank ${await idOf(page)} 2`);
  await reads(page, "#player", "moderator");
  await disconnect(page);
  await reads(page, "#log li", "Your rank of moderator ended with the last connection. It is now user.");
  await lacks(page, "#who");
});
