// A headless browser on the pages of a real server: Chromium, or with CHUNKWIRE_BROWSER=firefox, Firefox.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";

import puppeteer from "puppeteer-core";

import { Server } from "../support/server.mjs";
import { reaches } from "./seeing.mjs";

/** Neither browser can look up a name, so whatever a page asks for, only 127.0.0.1 is reached. */
const BROWSERS = {
  chromium: {
    names: ["chromium", "chromium-browser", "google-chrome"],
    browser: "chrome",
    args: [
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      "--disable-gpu",
      "--disable-quic",
      "--disable-component-update",
      "--autoplay-policy=no-user-gesture-required",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  },
  firefox: {
    names: ["firefox-esr", "firefox"],
    browser: "firefox",
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      // After a failed WebSocket, Firefox would put off the next for ever longer.
      "network.websocket.delay-failed-reconnects": false,
    },
  },
};

/** What browsers log by themselves, though the page deals with it. */
const NETWORK_FAILURE =
  /^(WebSocket connection to|Failed to load resource|Error: (Firefox can’t establish|The connection to ws))/;

function launch() {
  const kind = process.env.CHUNKWIRE_BROWSER ?? "chromium";
  assert.ok(kind in BROWSERS, "CHUNKWIRE_BROWSER is chromium or firefox");
  const { names, ...options } = BROWSERS[kind];
  const folders = process.env.PATH.split(path.delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const executablePath = process.env[kind.toUpperCase()] ?? candidates.find((file) => existsSync(file));
  assert.ok(executablePath, `put ${kind} on PATH, or its path in ${kind.toUpperCase()}`);
  return puppeteer.launch({ ...options, executablePath, acceptInsecureCerts: true });
}

/**
 * Runs in the page. It lists its WebSockets in `sockets`, and shows their messages to `onSend`, which
 * drops one by returning false, and to `onReceive`.
 */
function watchSockets() {
  window.sockets = [];
  window.WebSocket = class extends WebSocket {
    constructor(...parts) {
      super(...parts);
      window.sockets.push(this);
      this.addEventListener("message", (event) => window.onReceive?.(event));
    }

    send(message) {
      if (window.onSend?.(message) !== false) super.send(message);
    }
  };
}

/** Gives a test file a browser, and a server on which `prepare` has made worlds. */
export function setUp(prepare, ...serverOptions) {
  const server = new Server();
  let browser;
  let openPages = 0;
  before(async () => {
    await prepare(server);
    await server.start(serverOptions);
    browser = await launch();
  });
  after(() => Promise.all([browser?.close(), server.remove()]));

  /**
   * Opens a page, in which `script` runs first. The test fails on any error in it, and on a request
   * to another host, unless the page `isForeign`.
   */
  async function open(test, address, { script, isForeign, ...viewport } = {}) {
    // A tab is much cheaper than a window, but it hides the tab before it and shares its cookies.
    const context = isForeign || openPages > 0 ? await browser.createBrowserContext() : undefined;
    const page = await (context ?? browser).newPage();
    openPages++;
    const [target, faults] = [new URL(address, server.origin), []];
    page.on("request", (request) => {
      const { host } = new URL(request.url());
      if (host && host !== target.host && !isForeign) faults.push(request.url());
    });
    const note = (error) => NETWORK_FAILURE.test(error) || faults.push(error);
    page.on("pageerror", (error) => note(error.stack));
    page.on("console", (message) => message.type() === "error" && note(message.text()));
    page.on("dialog", (dialog) => dialog.accept());
    test.after(async () => {
      await (context ?? page).close();
      openPages--;
      assert.deepEqual(faults, []);
    });
    await page.setViewport({ width: 800, height: 600, ...viewport });
    await page.evaluateOnNewDocument(watchSockets);
    if (script) await page.evaluateOnNewDocument(script);
    await page.goto(target.href);
    return page;
  }

  /** Opens a world with pixel (-1000, -2000) at (400, 300) and 8 screen pixels to each, once it has loaded. */
  async function openNear(test, world, options) {
    const page = await open(test, `/${world}#-1000,-2000,8`, options);
    await reaches(page, "complete");
    return page;
  }

  return { server, open, openNear };
}
