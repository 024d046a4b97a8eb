// The moderator's panel, on a server that keeps history.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { setUp } from "./browser.mjs";
import { drag, enter, logInAs } from "./doing.mjs";
import { RED, WHITE, lacks, reads, shows, texts } from "./seeing.mjs";

const { server, openNear } = setUp(() => {}, "--history", "forever");

const isDisabled = (page, selector) => page.$eval(selector, (found) => found.matches(":disabled"));

async function inspect(t, world) {
  const page = await openNear(t, world);
  assert.deepEqual(await texts(page, "#who"), []);
  await logInAs(page, "moderator");
  await page.click("#who");
  await page.mouse.click(204, 304);
  await reads(page, "#inspector", "Pixel -1025, -2000");
  return page;
}

test("a moderator sees who drew a pixel, and previews, makes and undoes a rollback", async (t) => {
  const vandal = await openNear(t, "raid");
  await vandal.keyboard.press("d");
  await drag(vandal, [204, 304], [236, 304]);
  await server.stores("raid", -1021, -2000, RED);

  const page = await inspect(t, "raid");
  await reads(page, "#edits li", /^\S+ \(player \d+\)/);
  assert.ok(await isDisabled(page, "#make"), "a rollback needs its preview first");
  await page.click("#preview");
  await reads(page, "#outcome", "would void 5 edits and change 5 pixels");
  await shows(page, 236, 304, RED);
  await page.type("#span", "30s");
  assert.ok(await isDisabled(page, "#make"), "another span needs another preview");
  await enter(page, "#span", "1h");
  await reads(page, "#outcome", "would void 5 edits");

  await page.click("#make");
  await reads(page, "#outcome", "voided 5 edits and changed 5 pixels");
  await shows(vandal, 236, 304, WHITE);
  await server.stores("raid", -1021, -2000, WHITE);
  await page.mouse.click(236, 304);
  await reads(page, "#edits li:first-child", /^rollback \d/);
  await reads(page, "#edits li:has(:checked)", "(player");

  await page.click("#undos button");
  await reads(page, "#outcome", "is undone: changed 5 pixels");
  await server.stores("raid", -1021, -2000, RED);
  await lacks(page, "#undos button");
  await page.keyboard.press("Escape");
  await lacks(page, "#inspector");
});

test("the panel says when there is nothing to show, and when the server refuses", async (t) => {
  const page = await inspect(t, "calm");
  await reads(page, "#outcome", "no recorded edits");
  assert.deepEqual(await texts(page, "#rollback"), []);
  const admin = await joinAdmin(t, server, "calm");
  admin.world.setPixel(-1025, -2000, RED);
  await shows(page, 204, 304, RED);
  await page.mouse.click(204, 304);
  await reads(page, "#edits li", "(player");
  await enter(page, "#span", "lately");
  await reads(page, "#outcome", /^History: .*such as 10m/);
  assert.ok(await isDisabled(page, "#make"));
});
