// Addresses as people type them, and as a proxy changes them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startNginx } from "../support/nginx.mjs";
import { setUp } from "./browser.mjs";
import { go } from "./doing.mjs";
import { RED, reaches, reads, showsImage } from "./seeing.mjs";

const { server, open } = setUp(async (server) => {
  await server.run("fill", "main", "--regions", "-1,-1,2,2", "--pattern", "art");
  await server.run("fill", "myworld", "--regions", "-1,-1,2,2", "--pattern", "noise");
});

const showsWorld = async (page, world) => showsImage(page, await server.stored(world, [-50, -37, 100, 74]), 8);
const size = { height: 592 };

test("a slash, capitals and index.html lead to the world that was meant", async (t) => {
  const page = await open(t, "/myworld/#0,0,8", size);
  await showsWorld(page, "myworld");
  for (const [path, world] of [["/index.html", "main"], ["/My%57orld?from=mail", "myworld"]]) {
    await page.goto(`${server.origin}${path}#0,0,8`);
    await showsWorld(page, world);
    await reads(page, "h1", world);
  }
});

test("a name that no world can have gets the rule, and a way on", async (t) => {
  const page = await open(t, "/my-world");
  await reads(page, "#misnamed", "1 to 24 of a-z, 0-9, _ and the full stop");
  assert.equal(await page.evaluate(() => window.sockets.length), 0);
  await page.click("#misnamed a");
  await reads(page, "h1", "main");
});

test("it all works through nginx, with TLS and under a path", async (t) => {
  const origin = await startNginx(t, server);
  const page = await open(t, `${origin}/canvas#0,0,8`, size);
  await showsWorld(page, "main");
  await page.goto(`${origin}/canvas/myworld/#0,0,8`);
  await showsWorld(page, "myworld");
  const socket = `${origin.replace("https", "wss")}/canvas/myworld?chat=v2`;
  assert.equal(await page.evaluate(() => window.sockets[0].url), socket);
  await page.keyboard.press("d");
  await page.mouse.click(404, 300);
  await server.stores("myworld", 0, 0, RED);

  await go(page, "#5000,5000,0.01");
  await reads(page, "#position", "1:100");
  await reaches(page, "complete");
  await page.click("#fit");
  await reads(page, "#position", /^0, 0 · \d\d%/);
});
