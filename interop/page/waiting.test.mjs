// Pixels that wait to be sent never look saved, and never vanish without a word.

import assert from "node:assert/strict";
import { test } from "node:test";

import { joinAdmin } from "../support/bot.mjs";
import { eventually } from "../support/server.mjs";
import { setUp } from "./browser.mjs";
import { disconnect, drag } from "./doing.mjs";
import { RED, WHITE, guardsLeaving, lacks, pointOf, reaches, reads, shows, warns } from "./seeing.mjs";

const { server, open, openNear } = setUp(() => {});

/** Sets a world's quota. The function that it returns lifts that. */
async function limit(t, world, quota) {
  const admin = await joinAdmin(t, server, world);
  await admin.says(`/setprop pquota ${quota}`, /^Saved/);
  return () => admin.chat.send("/setprop pquota 1,0");
}

/** A rectangle of the stored world, with `#` for each red pixel. */
async function storedReds(world, rectangle) {
  const { data } = await server.stored(world, rectangle);
  return Array.from({ length: data.length / 4 }, (_, at) => (data[at * 4] === RED[0] ? "#" : ".")).join("");
}

test("a stroke shows as unsaved through a disconnect and a reload, and is stored whole", async (t) => {
  const lift = await limit(t, "slow", "1,600");
  const page = await openNear(t, "slow");
  assert.ok(!(await guardsLeaving(page)));
  await page.keyboard.press("d");
  await drag(page, [404, 304], [492, 304]);
  const waits = async () => {
    await reads(page, "#waiting", "12 pixels not saved");
    await shows(page, 492, 304, RED);
    assert.notDeepEqual(await pointOf(page, 488, 300), RED, "only its middle has the full colour");
    assert.ok(await guardsLeaving(page));
  };
  await waits();
  await server.whilePaused(async () => {
    await page.evaluate(() => window.sockets[0].dispatchEvent(new CloseEvent("close")));
    await warns(page, "Disconnected");
    await waits();
  });
  await reaches(page, "complete");
  await page.reload();
  await waits();

  lift();
  await shows(page, 488, 300, RED);
  await lacks(page, "#waiting");
  assert.ok(!(await guardsLeaving(page)));
  await eventually(async () => assert.equal(await storedReds("slow", [-1001, -2000, 14, 1]), ".############."));
});

test("pixels that were under way when the connection ended are sent again", async (t) => {
  const script = () => (window.onSend = ({ length }) => length !== 11 || window.sockets.length > 1);
  const page = await openNear(t, "resent", { script });
  await page.keyboard.press("d");
  await reads(page, "#quota", /^([3-9]|\d\d) of/);
  await drag(page, [404, 304], [420, 304]);
  await disconnect(page);
  await eventually(async () => assert.equal(await storedReds("resent", [-1001, -2000, 5, 1]), ".###."));
  await lacks(page, "#waiting");
});

test("a stroke that is too long stops cleanly, though room comes while it goes on", async (t) => {
  const lift = await limit(t, "long", "3,1");
  const page = await open(t, "/long#0,0,1");
  await reaches(page, "complete");
  await page.keyboard.press("d");
  await page.mouse.move(100, 300);
  await page.mouse.down();
  await page.mouse.move(500, 300);
  await warns(page, "The stroke stops here");
  await reads(page, "#waiting", /^3[0-5]\d pixels/);
  await page.mouse.move(700, 300, { steps: 4 });
  await page.mouse.up();
  await drag(page, [600, 300], [650, 300]);
  lift();
  await lacks(page, "#waiting");
  await page.mouse.click(720, 300);
  await eventually(async () => assert.match(await storedReds("long", [-300, 0, 621, 1]), /^#{360,362}\.+#$/));
});

test("pixels that the server finds too quick are sent again", async (t) => {
  await limit(t, "hurried", "10,1");
  // The page's first pixel is repeated behind its back, which empties the server's bucket.
  const script = () => {
    window.onSend = (message) => {
      if (message.length !== 11) return;
      window.onSend = undefined;
      for (let copy = 0; copy < 10; copy++) window.sockets[0].send(message);
    };
  };
  const page = await openNear(t, "hurried", { script });
  await reads(page, "#quota", "10 of 10");
  await page.keyboard.press("d");
  await drag(page, [404, 304], [476, 304]);
  await reads(page, "#log li", "faster than your quota");
  await eventually(async () => assert.equal(await storedReds("hurried", [-1001, -2000, 12, 1]), ".##########."));
});

test("a connection that breaks before the server can have saved a pixel is reported", async (t) => {
  const page = await openNear(t, "crash");
  await page.evaluate(() => {
    const [socket] = window.sockets;
    // The first update with a pixel in it is the confirmation.
    socket.addEventListener("message", ({ data }) => {
      const bytes = new Uint8Array(data);
      if (bytes[0] === 1 && bytes[2 + 16 * bytes[1]] > 0) socket.close();
    });
  });
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await reads(page, "#log li", "Check your last pixels.");
});

test("waiting pixels can be discarded", async (t) => {
  const lift = await limit(t, "discard", "1,600");
  const page = await openNear(t, "discard");
  await page.keyboard.press("d");
  await drag(page, [404, 304], [420, 304]);
  await reads(page, "#waiting", "3 pixels");
  await page.click("#discard");
  await warns(page, "Discarded 3 pixels.");
  await shows(page, 404, 304, WHITE);
  lift();
  await page.mouse.click(436, 304);
  await eventually(async () => assert.equal(await storedReds("discard", [-1000, -2000, 5, 1]), "....#"));
});

test("a pixel that is lost is sent once more, and then taken back with a word", async (t) => {
  const script = () => {
    window.tries = 0;
    window.onSend = ({ length }) => length !== 11 || !++window.tries;
  };
  const page = await openNear(t, "lost", { script });
  await page.keyboard.press("d");
  await page.mouse.click(404, 304);
  await shows(page, 404, 304, RED);
  await shows(page, 404, 304, WHITE);
  await reads(page, "#log li", "The server did not confirm 1 pixel.");
  assert.equal(await page.evaluate(() => window.tries), 2);
});
