// The bot library better-owop-js, unchanged.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

import { PASSWORD, eventually } from "./server.mjs";

const require = createRequire(import.meta.url);
// Its native `canvas` dependency is not built, and only pasting images needs it.
require.cache[require.resolve("canvas")] = { loaded: true, exports: {} };
const { Client } = require("better-owop-js");

/** Joins a world as a user, until the test ends. */
export async function joinBot(test, server, world) {
  // Without `ws`, the library would connect to the public server.
  const bot = new Client({ ws: `ws://127.0.0.1:${server.port}`, world, log: false });
  // It adds a listener for each chunk that it awaits.
  bot.setMaxListeners(0);
  test.after(() => bot.destroy());
  await eventually(() => assert.equal(bot.player.rank, 1));
  return bot;
}

export async function logIn(bot) {
  bot.chat.send(`/adminlogin ${PASSWORD}`);
  await eventually(() => assert.equal(bot.player.rank, 3));
  // The library gives admins a chat quota of nothing, and would send no line.
  bot.player.chatBucket.infinite = true;
  return bot;
}

/** Joins as an admin, whose `says` sends a line and waits for an answer that matches. */
export async function joinAdmin(test, server, world) {
  const bot = await logIn(await joinBot(test, server, world));
  bot.says = (line, answer) => {
    bot.chat.send(line);
    return eventually(() => assert.match(bot.chat.messages.at(-1), answer));
  };
  /** Waits until a player's cursor rests on a pixel. */
  bot.seesCursor = async (id, x, y) => {
    // With --nearby, one sees only the cursors near one's own, in chunks that one holds.
    bot.world.move(x, y);
    await bot.world.requestChunk(x >> 4, y >> 4);
    await eventually(() => {
      assert.deepEqual([bot.players[id]?.x, bot.players[id]?.y].map(Math.floor), [x, y]);
    });
  };
  return bot;
}
