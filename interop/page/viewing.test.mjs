// The page shows the stored world, wherever one looks and however one gets there.

import assert from "node:assert/strict";
import { test } from "node:test";

import { setUp } from "./browser.mjs";
import { drag, go, touch } from "./doing.mjs";
import { hasHash, reaches, shows, showsImage, stat, valueOf } from "./seeing.mjs";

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
  await go(page, "#-1500,-1700,4");
  await showsImage(page, await server.stored("noise", [-1600, -1775, 200, 150]), 4);
});

test("a new fragment is followed, though the page was about to write its own", async (t) => {
  const page = await open(t, "/noise#0,0,1");
  await page.evaluate(() => {
    location.hash = "#5,6,4";
    history.replaceState(null, "", "#0,0,1");
  });
  await hasHash(page, "#5,6,4");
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
  await shows(page, 400, 300, corner);
  await go(page, "#what,is");
  await hasHash(page, "#0,0,2");
});

test("the mouse pans and zooms around the pointer", async (t) => {
  const page = await open(t, "/main#0,0,1");
  await drag(page, [300, 200], [400, 250], [500, 300]);
  await hasHash(page, "#-200,-100,1");
  await page.mouse.wheel({ deltaY: -300 });
  await hasHash(page, "#-150,-100,2");
  await showsImage(page, await server.stored("main", [-350, -250, 400, 300]), 2);
});

test("keys pan and zoom, but not while one types", async (t) => {
  const page = await open(t, "/main#0,0,1");
  for (const key of ["ArrowLeft", "ArrowLeft", "+", "+", "ArrowDown", "-"]) {
    await page.keyboard.press(key);
  }
  await hasHash(page, "#-128,16,2");
  await page.type("#say", "0+-+");
  assert.equal(await valueOf(page, "#say"), "0+-+");
  await showsImage(page, await server.stored("main", [-328, -134, 400, 300]), 2);
});

test("one finger pans and two zoom", async (t) => {
  const page = await open(t, "/main#0,0,1", { hasTouch: true });
  await touch(page, [[400, 300], [300, 350]]);
  await hasHash(page, "#100,-50,1");
  await touch(page, [[350, 300], [200, 300]], [[450, 300], [600, 300]]);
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
  const script = () => {
    window.held = [];
    window.onReceive = (event) => {
      if (new Uint8Array(event.data)[0] !== 0x0b) return;
      event.stopImmediatePropagation();
      window.held.push(event);
    };
  };
  const page = await open(t, "/main#0,0,0.5", { script, height: 592 });
  await showsImage(page, await server.stored("main", [-800, -592, 1600, 1184], "--lod"), 8);
  assert.equal(await stat(page, "chunks"), 0);
  await page.evaluate(() => {
    window.onReceive = undefined;
    for (const event of window.held) window.sockets[0].onmessage(event);
  });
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
  const script = () => {
    const [asked, counts] = [new Set(), { requested: 0, answered: 0, mostInFlight: 0, frames: 0 }];
    window.counts = () => ({ ...counts, asked: asked.size });
    window.onSend = ({ buffer, length }) => {
      const view = new DataView(buffer);
      if (length % 8 !== 6 || view.getUint16(0, true) !== 25565) return;
      for (let at = 6; at < length; at += 8) asked.add(view.getBigUint64(at));
      counts.requested += view.getUint16(2, true);
      counts.mostInFlight = Math.max(counts.mostInFlight, counts.requested - counts.answered);
    };
    window.onReceive = ({ data }) => {
      const view = new DataView(data);
      if (view.getUint8(0) === 0x0b) counts.answered += view.getUint16(1, true);
    };
    requestAnimationFrame(function count() {
      if (document.body?.dataset.state === "loading") counts.frames++;
      requestAnimationFrame(count);
    });
  };
  const page = await open(t, "/main#0,0,0.25", { script, width: 1600, height: 1024 });
  const counts = () => page.evaluate(() => window.counts());
  await reaches(page, "complete");
  assert.equal(await stat(page, "chunks"), 400 * 256);
  const { asked, requested, mostInFlight, frames } = await counts();
  assert.deepEqual([asked, requested], [400 * 256, 400 * 256]);
  assert.ok(mostInFlight <= 4096, `${mostInFlight} in flight`);
  assert.ok(frames > 5);

  await go(page, "#-2000,1000,1");
  await showsImage(page, await server.stored("main", [-2800, 488, 1600, 1024]));
  assert.equal((await counts()).requested, 400 * 256, "what is held is not asked for again");
});
