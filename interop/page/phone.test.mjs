// Fingers, and a small screen.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { joinAdmin } from "../support/bot.mjs";
import { setUp } from "./browser.mjs";
import { logInAs, say, touch } from "./doing.mjs";
import { RED, WHITE, lacks, reaches, reads, warns } from "./seeing.mjs";

const { server, open } = setUp(() => {});

async function openOnPhone(t, address) {
  const page = await open(t, address, { width: 390, height: 844, hasTouch: true, isMobile: true });
  await reaches(page, "complete");
  return page;
}

const boxes = (page, selector) =>
  page.$$eval(selector, (all) =>
    all
      .filter((found) => found.checkVisibility())
      .map((found) => ({
        ...found.getBoundingClientRect().toJSON(),
        name: found.id || found.title || found.localName,
        isCut: found.scrollWidth > found.clientWidth + 1,
      })),
  );

test("a pinch on the chat box zooms the world, and not the page", async (t) => {
  const page = await openOnPhone(t, "/pinch#0,0,1");
  await say(page, "/help");
  await reads(page, "#log li", "Commands");
  for (const [selector, zoom] of [["#say", "300%"], ["#log", "900%"]]) {
    const [{ top, height }] = await boxes(page, selector);
    const y = Math.round(top + height / 2);
    await touch(page, [[150, y], [120, y], [60, y]], [[240, y], [270, y], [330, y]]);
    await reads(page, "#position", zoom);
    assert.equal(await page.evaluate(() => visualViewport.scale), 1);
  }
});

test("a pinch with Draw chosen leaves no mark, and one finger draws", async (t) => {
  const page = await openOnPhone(t, "/stray#0,0,4");
  await page.tap("#draw");
  const first = await page.touchscreen.touchStart(175, 422);
  await first.move(145, 422);
  const second = await page.touchscreen.touchStart(245, 422);
  await first.move(95, 422);
  await second.move(295, 422);
  await first.end();
  await second.end();
  await reads(page, "#position", "0, 0 · 800%");

  await touch(page, [[199, 346], [239, 346]]);
  await server.stores("stray", 5, -10, RED);
  await lacks(page, "#waiting");
  const { data } = await server.stored("stray", [-30, -2, 60, 4]);
  assert.deepEqual([...data], Array(240).fill([...WHITE, 255]).flat());
});

test("a slow, short stroke that another touch cancels is reported", async (t) => {
  const page = await openOnPhone(t, "/palm#0,0,4");
  await page.tap("#draw");
  const first = await page.touchscreen.touchStart(175, 422);
  await setTimeout(1000);
  await first.move(145, 422);
  await page.touchscreen.touchStart(245, 422);
  await warns(page, "Another touch cancelled that stroke.");
});

test("at 390 pixels no panel covers another, and a finger can hit each button", async (t) => {
  const world = "a_name_of_24_characters_";
  const admin = await joinAdmin(t, server, world);
  await admin.says(`/setprop motd ${"Welcome. ".repeat(40)}`, /^Saved/);
  const page = await openOnPhone(t, `/${world}#16000000,-16000000,4`);
  await logInAs(page, "moderator");
  await say(page, `/nick ${"W".repeat(40)}`);
  await reads(page, "#player", "WWW");
  await say(page, "a".repeat(600));
  await page.tap("#who");
  await page.touchscreen.tap(195, 330);
  await reads(page, "#inspector", "Pixel 16000000, -16000023");
  await reads(page, "#position", "16000000, -16000000 · 400%");

  const panels = await boxes(page, ".panel");
  assert.ok(panels.length >= 5);
  for (const [index, a] of panels.entries()) {
    assert.ok(a.left >= 0 && a.top >= 0 && a.right <= 390 && a.bottom <= 844 && !a.isCut, `${a.name} is cut`);
    for (const b of panels.slice(index + 1)) {
      const isApart = a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
      assert.ok(isApart, `${a.name} and ${b.name} overlap`);
    }
  }
  const controls = await boxes(page, "nav :is(button, input)");
  assert.equal(controls.length, 20);
  for (const { name, width, height } of controls) assert.ok(Math.min(width, height) >= 44, `${name} is small`);
});
