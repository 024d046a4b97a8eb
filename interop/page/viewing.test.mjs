// The page shows the stored world, wherever one looks and however one gets there.

import assert from "node:assert/strict";
import { test } from "node:test";

import { eventually } from "../support/server.mjs";
import { canvas, hasHash, pixelOf, reaches, setUp, showsImage, stat } from "./browser.mjs";

const { server, open } = setUp(async (server) => {
  await server.run("fill", "main", "--regions", "-12,-8,24,16", "--pattern", "art");
  await server.run("fill", "noise", "--regions", "-9,-9,4,4", "--pattern", "noise");
  await server.run("fill", "edge", "--regions", "65535,-65536,1,1", "--pattern", "noise");
});

test("the root shows the world main around the origin", async (t) => {
  const page = await open(t, "/");
  await showsImage(page, await server.stored("main", [-200, -150, 400, 300]), 2);
  await reaches(page, "complete");
  assert.deepEqual([await stat(page, "chunks"), await stat(page, "tiles")], [26 * 20, 0]);
  assert.ok((await stat(page, "messages")) <= 4, "at most one for each region");
  assert.ok((await stat(page, "bytes")) > 26 * 20 * 21);
});

test("a URL leads to a world and a negative position", async (t) => {
  const page = await open(t, "/noise#-1801,-1793,1");
  await showsImage(page, await server.stored("noise", [-2201, -2093, 800, 600]));
  await page.evaluate(() => (location.hash = "#-1500,-1700,4"));
  await showsImage(page, await server.stored("noise", [-1600, -1775, 200, 150]), 4);
});

test("a dense screen gets whole pixels", async (t) => {
  const page = await open(t, "/noise#-1800,-1800,2", { deviceScaleFactor: 1.5 });
  await showsImage(page, await server.stored("noise", [-2000, -1950, 400, 300]), 3);
});

test("a position past the edge or without numbers is mended", async (t) => {
  const page = await open(t, "/edge#1e99,-Infinity,1");
  await hasHash(page, "#16777215,-16777216,1");
  await reaches(page, "complete");
  const corner = await server.storedPixel("edge", 16777215, -16777216);
  assert.deepEqual(pixelOf(await canvas(page), 400, 300), corner);
  await page.evaluate(() => (location.hash = "#what,is"));
  await hasHash(page, "#0,0,2");
});

test("the mouse pans and zooms around the pointer", async (t) => {
  const page = await open(t, "/main#0,0,1");
  await page.mouse.move(300, 200);
  await page.mouse.down();
  await page.mouse.move(500, 300, { steps: 4 });
  await page.mouse.up();
  await hasHash(page, "#-200,-100,1");
  await page.mouse.wheel(0, -300);
  await hasHash(page, "#-150,-100,2");
  await showsImage(page, await server.stored("main", [-350, -250, 400, 300]), 2);
});

test("keys pan and zoom, but not while one types", async (t) => {
  const page = await open(t, "/main#0,0,1");
  for (const key of ["ArrowLeft", "ArrowLeft", "+", "+", "ArrowDown", "-"]) {
    await page.keyboard.press(key);
  }
  await hasHash(page, "#-128,16,2");
  await page.locator("#say").pressSequentially("0+-+");
  assert.equal(await page.inputValue("#say"), "0+-+");
  await showsImage(page, await server.stored("main", [-328, -134, 400, 300]), 2);
});

test("one finger pans and two zoom", async (t) => {
  const page = await open(t, "/main#0,0,1", { hasTouch: true });
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...points) =>
    session.send("Input.dispatchTouchEvent", { type, touchPoints: points.map(([x, y]) => ({ x, y })) });
  await touch("touchStart", [400, 300]);
  await touch("touchMove", [300, 350]);
  await touch("touchEnd");
  await hasHash(page, "#100,-50,1");
  await touch("touchStart", [350, 300], [450, 300]);
  await touch("touchMove", [200, 300], [600, 300]);
  await touch("touchEnd");
  await hasHash(page, "#100,-50,4");
  await showsImage(page, await server.stored("main", [0, -125, 200, 150]), 4);
});

/** An image at half the size, with the mean of each four pixels. */
function halved({ width, height, data }) {
  const means = Buffer.alloc(data.length / 4).map((_, at) => {
    const [x, y] = [(at >> 2) % (width / 2), Math.floor((at >> 2) / (width / 2))];
    const first = (y * width + x) * 8 + (at & 3);
    const below = first + width * 4;
    return (data[first] + data[first + 4] + data[below] + data[below + 4]) >> 2;
  });
  return { width: width / 2, height: height / 2, data: means };
}

test("tiles paint first, and detail fills in", async (t) => {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const intercept = (page) =>
    page.routeWebSocket(/./, (socket) => {
      socket.connectToServer().onMessage(async (message) => {
        if (message[0] === 0x0b) await released;
        socket.send(message);
      });
    });
  const page = await open(t, "/main#0,0,0.5", { intercept, viewport: { width: 800, height: 592 } });
  await showsImage(page, await server.stored("main", [-800, -592, 1600, 1184], "--lod"), 8);
  assert.equal(await stat(page, "chunks"), 0);
  release();
  await showsImage(page, halved(await server.stored("main", [-800, -592, 1600, 1184])));
  await reaches(page, "complete");
  assert.deepEqual([await stat(page, "chunks"), await stat(page, "tiles")], [100 * 74, 8 * 6]);
});

test("from afar, 480,000 chunks are shown by tiles alone", async (t) => {
  const page = await open(t, "/main#0,0,0.0625");
  await showsImage(page, await server.stored("main", [-6400, -4800, 12800, 9600], "--lod"));
  assert.deepEqual([await stat(page, "chunks"), await stat(page, "tiles")], [0, 50 * 38]);
});

test("over 100,000 chunks load once each, within the window, while frames go on", async (t) => {
  const asked = new Set();
  let [requested, answered, mostInFlight] = [0, 0, 0];
  const intercept = async (page) => {
    page.on("websocket", (socket) => {
      socket.on("framesent", ({ payload }) => {
        if (payload.length % 8 !== 6 || payload.readUInt16LE(0) !== 25565) return;
        for (let at = 6; at < payload.length; at += 8) asked.add(payload.readBigUInt64LE(at));
        requested += payload.readUInt16LE(2);
        mostInFlight = Math.max(mostInFlight, requested - answered);
      });
      socket.on("framereceived", ({ payload }) => {
        if (payload[0] === 0x0b) answered += payload.readUInt16LE(1);
        if (payload[0] === 0x02) answered += 1;
      });
    });
    await page.addInitScript(() => {
      window.framesWhileLoading = 0;
      requestAnimationFrame(function count() {
        if (document.body?.dataset.state === "loading") window.framesWhileLoading++;
        requestAnimationFrame(count);
      });
    });
  };
  const viewport = { width: 1600, height: 1024 };
  const page = await open(t, "/main#0,0,0.25", { intercept, viewport });
  await reaches(page, "complete");
  assert.equal(await stat(page, "chunks"), 400 * 256);
  await eventually(() => assert.deepEqual([asked.size, requested], [400 * 256, 400 * 256]));
  assert.ok(mostInFlight <= 4096, `${mostInFlight} in flight`);
  assert.ok((await page.evaluate(() => window.framesWhileLoading)) > 5);

  await page.evaluate(() => (location.hash = "#-2000,1000,1"));
  await showsImage(page, await server.stored("main", [-2800, 488, 1600, 1024]));
  assert.equal(requested, 400 * 256, "what is held is not asked for again");
});
