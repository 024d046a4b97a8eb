// What a person does on a page.

import { MOD_PASSWORD, PASSWORD } from "../support/server.mjs";
import { reads } from "./seeing.mjs";

/** Presses the mouse at the first point, and lets go at the last. */
export async function drag(page, first, ...rest) {
  await page.mouse.move(...first);
  await page.mouse.down();
  for (const point of rest) await page.mouse.move(...point);
  await page.mouse.up();
}

/** Puts fingers down, moves them, and lifts them. Each is given as the points on its way. */
export async function touch(page, ...ways) {
  const fingers = [];
  for (const [first] of ways) fingers.push(await page.touchscreen.touchStart(...first));
  for (const [index, [, ...rest]] of ways.entries()) {
    for (const point of rest) await fingers[index].move(...point);
  }
  for (const finger of fingers) await finger.end();
}

/** Puts a text into a field at one go, as pasting does, and presses Enter. */
export async function enter(page, selector, text) {
  await page.$eval(
    selector,
    (field, text) => {
      field.focus();
      field.select();
      document.execCommand("insertText", false, text);
    },
    text,
  );
  await page.keyboard.press("Enter");
}

export const say = (page, line) => enter(page, "#say", line);

export async function logInAs(page, rank) {
  await say(page, rank === "admin" ? `/adminlogin ${PASSWORD}` : `/modlogin ${MOD_PASSWORD}`);
  await reads(page, "#player", rank);
}

/** Ends the page's connection, as a network might. */
export const disconnect = (page) => page.evaluate(() => window.sockets.at(-1).close());

/** Changes the URL's fragment. */
export const go = (page, hash) => page.evaluate((hash) => (location.hash = hash), hash);
