// The player's name, rank and quota, and locked worlds.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { setUp } from "./browser.mjs";
import { disconnect, drag, enter, logInAs, say } from "./doing.mjs";
import { RED, guardsLeaving, idOf, lacks, reads, texts, warns } from "./seeing.mjs";

const { server, openNear } = setUp(() => {});

test("the name, the rank and what is left of the quota are shown", async (t) => {
  const admin = await joinAdmin(t, server, "quota");
  await admin.says("/setprop pquota 20,1", /^Saved/);
  const page = await openNear(t, "quota");
  await reads(page, "#player", /^Player \d+ · user$/);
  await reads(page, "#quota", "20 of 20 pixels left");
  await page.keyboard.press("d");
  await drag(page, [104, 304], [704, 304]);
  await reads(page, "#quota", /^[0-3] of 20 pixels left/);

  await say(page, "/nick <b>Ada</b>");
  await reads(page, "#player", /^\[\d+\] <b>Ada<\/b> · user$/);
  admin.chat.send(`/setrank ${await idOf(page)} 0`);
  await reads(page, "#log li", "Your rank is now onlooker.");
  await reads(page, "#quota", "May not draw");
  await logInAs(page, "admin");
  await reads(page, "#quota", "No limit");
});

test("a locked world asks for its password, once", async (t) => {
  const admin = await joinAdmin(t, server, "locked");
  await admin.says("/setworldpass open sesame", /^Saved/);
  const page = await openNear(t, "locked");
  await reads(page, "#lock", "needs a password");
  await page.click("#look");
  await lacks(page, "#lock");
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await reads(page, "#lock", "needs a password");
  await page.keyboard.press("Escape");
  await lacks(page, "#lock");
  await page.mouse.click(404, 304);
  await reads(page, "#lock", "needs a password");
  await enter(page, "#password", "open barley");
  await reads(page, "#lock", "Wrong password.");
  await enter(page, "#password", "open sesame");
  await reads(page, "#player", "user");
  await lacks(page, "#lock");

  const id = await idOf(page);
  await disconnect(page);
  await reads(page, "#player", new RegExp(`^Player (?!${id} )\\d+ · user`));
  await page.mouse.click(404, 304);
  await server.stores("locked", -1000, -2000, RED);
  assert.doesNotMatch((await texts(page, "body"))[0], /sesame|barley/);

  admin.chat.send("/setworldpass another");
  await reads(page, "#lock", "needs a password");
});

test("a restricted world asks for none, and says why one cannot draw", async (t) => {
  const admin = await joinAdmin(t, server, "restricted");
  await admin.says("/restrict true", /^Saved/);
  const page = await openNear(t, "restricted");
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await warns(page, "This world is restricted");
  assert.deepEqual(await texts(page, "#lock"), []);
  assert.ok(!(await guardsLeaving(page)), "no pixel waits");
});
