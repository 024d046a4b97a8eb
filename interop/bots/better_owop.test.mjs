// better-owop-js knows nothing of batches, and reads plain chat.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { joinBot, logIn } from "../support/bot.mjs";
import { Server, eventually } from "../support/server.mjs";

test("a bot joins, reads cold chunks, draws, logs in and chats", { timeout: 120_000 }, async (t) => {
  const server = new Server();
  t.after(() => server.remove());
  await server.run("fill", "bots", "--regions", "-1,-1,2,2", "--pattern", "art");
  const stored = await server.stored("bots", [-32, -32, 64, 64]);
  await server.start();
  const bot = await joinBot(t, server, "bots");
  const listener = await joinBot(t, server, "bots");

  const sixteen = [-2, -1, 0, 1].flatMap((y) => [-2, -1, 0, 1].map((x) => [x, y]));
  await Promise.all(sixteen.map(([x, y]) => bot.world.requestChunk(x, y)));
  for (let index = 0; index < 64 * 64; index++) {
    const [x, y] = [(index % 64) - 32, Math.floor(index / 64) - 32];
    const expected = [...stored.data.subarray(index * 4, index * 4 + 3)];
    assert.deepEqual(bot.chunkSystem.getPixel(x, y), expected, `pixel ${x}, ${y}`);
  }

  // The library believes that its quota starts full. The server's starts empty.
  await sleep(250);
  assert.ok(bot.world.setPixel(-5, 7, [1, 2, 3]));
  await eventually(() => assert.deepEqual(bot.chunkSystem.getPixel(-5, 7), [1, 2, 3]));
  assert.deepEqual(await listener.world.getPixel(-5, 7), [1, 2, 3]);

  await logIn(bot);
  bot.chat.send("hello there");
  const heard = [`(A) ${bot.player.id}: hello there`];
  await eventually(() => assert.deepEqual(listener.chat.messages, heard));

  await server.stop();
  assert.deepEqual(await server.storedPixel("bots", -5, 7), [1, 2, 3]);
});
