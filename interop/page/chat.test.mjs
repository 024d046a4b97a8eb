// Chat: nothing that was typed is lost, and nothing that arrives is more than text.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin, joinBot } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { say } from "./doing.mjs";
import { guardsLeaving, hasHash, idOf, lacks, reads, texts, valueOf, warns } from "./seeing.mjs";

const { server, openNear } = setUp(() => {});

test("chat goes both ways, and stays text", async (t) => {
  const page = await openNear(t, "chat");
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
  const page = await openNear(t, "staff");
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

test("six quick lines all arrive, in order, and those that wait are shown", async (t) => {
  const page = await openNear(t, "quick");
  const [bot, id] = [await joinBot(t, server, "quick"), await idOf(page)];
  const lines = ["one", "two", "three", "four", "five", "six"];
  await page.$eval(
    "#say",
    (field, lines) => {
      for (field.value of lines) field.form.requestSubmit();
    },
    lines,
  );
  await reads(page, "#unsent", /limits how fast[^]*six/);
  assert.ok(await guardsLeaving(page));
  await eventually(() => assert.deepEqual(bot.chat.messages, lines.map((line) => `${id}: ${line}`)));
  await lacks(page, "#unsent");
  assert.deepEqual(await texts(page, "#log li"), bot.chat.messages);
});

test("a line that is too long or is refused is kept, with the reason", async (t) => {
  const page = await openNear(t, "long");
  const [admin, id] = [await joinAdmin(t, server, "long"), await idOf(page)];
  await say(page, "a".repeat(300));
  await warns(page, "it has 300 characters, and the server takes 128");
  assert.equal(await valueOf(page, "#say"), "a".repeat(300));
  await say(page, "🎨".repeat(128));
  await reads(page, "#log li", `${id}: ${"🎨".repeat(128)}`);

  await admin.says(`/mute ${id} 1`, /^Muted/);
  await say(page, "let me speak");
  await reads(page, "#log li", "let me speak You are muted.");
  await page.click("#log button");
  assert.equal(await valueOf(page, "#say"), "let me speak");
});

test("a whisper does not pass for a line that all can read", async (t) => {
  const page = await openNear(t, "whisper");
  const bot = await joinBot(t, server, "whisper");
  bot.chat.send(`/tell ${await idOf(page)} psst`);
  await reads(page, "#log li", `${bot.player.id} whispers: psst`);
  await say(page, `/tell ${bot.player.id} what?`);
  await reads(page, "#log li", `You whisper to ${bot.player.id}: what?`);
  await say(page, "/tell 999 anybody?");
  await reads(page, "#log li", "There is no player 999");
  await page.click("#log button");
  assert.equal(await valueOf(page, "#say"), "/tell 999 anybody?");
});

test("Escape leaves the chat, and keeps what was typed", async (t) => {
  const page = await openNear(t, "escape");
  await page.type("#say", "half");
  await page.keyboard.press("Escape");
  await page.keyboard.press("ArrowRight");
  await hasHash(page, "#-992,-2000,8");
  assert.equal(await valueOf(page, "#say"), "half");
});

test("the log stays where it is being read, and follows again from its end", async (t) => {
  const page = await openNear(t, "scroll");
  const admin = await joinAdmin(t, server, "scroll");
  const isInSight = (text) =>
    page.$eval(
      "#log",
      (log, text) => {
        const line = [...log.children].find((line) => line.textContent.endsWith(text));
        const [inner, outer] = [line, log].map((box) => box.getBoundingClientRect());
        return inner.top > outer.top - 2 && inner.bottom < outer.bottom + 2;
      },
      text,
    );
  const arrive = async (from, to) => {
    for (let line = from; line <= to; line++) admin.chat.send(`line ${line}`);
    await reads(page, "#log li:last-child", `line ${to}`);
  };
  await arrive(1, 195);
  assert.ok(await isInSight("line 195"));
  await page.$eval("#log li:nth-child(3)", (line) => line.scrollIntoView());
  await arrive(196, 220);
  assert.ok(await isInSight("line 3"));
  await page.click("#newer");
  await arrive(221, 222);
  assert.ok(await isInSight("line 222"));
  await lacks(page, "#newer");
  await page.setViewport({ width: 800, height: 300 });
  await eventually(async () => assert.ok(await isInSight("line 222"), "as when a phone's keyboard opens"));
});
