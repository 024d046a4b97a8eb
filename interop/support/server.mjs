// Runs the built `echo_server` and `chunkwire` on a folder of their own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { PNG } from "pngjs";

export const PASSWORD = "correct horse";
export const MOD_PASSWORD = "battery staple";
const PATIENCE_MS = 30_000;

const examples =
  process.env.CHUNKWIRE_EXAMPLES ??
  fileURLToPath(new URL("../../target/debug/examples", import.meta.url));

/** Runs `check` until it stops throwing, and returns its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export class Server {
  #folder = mkdtempSync(path.join(tmpdir(), "chunkwire-"));
  #child;
  #options = [];
  port = 0;

  get origin() {
    return `http://127.0.0.1:${this.port}`;
  }

  /** Runs a `chunkwire` command on a world of this server's. */
  run(command, world, ...options) {
    const data = path.join(this.#folder, "data");
    const program = path.join(examples, "..", "chunkwire");
    return promisify(execFile)(program, [command, data, world, ...options]);
  }

  /** A rectangle of the world as it is on the disk, as `{ width, height, data }` with RGBA. */
  async stored(world, [x, y, width, height], ...options) {
    const file = path.join(mkdtempSync(path.join(this.#folder, "export-")), "out.png");
    await this.run("export", world, file, "--pixels", [x, y, width, height].join(), ...options);
    return PNG.sync.read(readFileSync(file));
  }

  async storedPixel(world, x, y) {
    return [...(await this.stored(world, [x, y, 1, 1])).data.subarray(0, 3)];
  }

  /** Waits until a pixel is on the disk. */
  stores(world, x, y, color) {
    return eventually(async () => assert.deepEqual(await this.storedPixel(world, x, y), color));
  }

  /** Flips a bit in the stored pixels of a region of noise. */
  async damage(world, x, y) {
    const { data } = await this.stored(world, [x * 256, y * 256, 8, 1]);
    const [pixels, folder] = [data.filter((_, at) => at % 4 < 3), path.join(this.#folder, "data", world)];
    const files = readdirSync(folder).map((name) => path.join(folder, name));
    const file = files.find((file) => readFileSync(file).includes(pixels));
    const bytes = readFileSync(file);
    bytes[bytes.indexOf(pixels)] ^= 1;
    writeFileSync(file, bytes);
  }

  /** Starts on a free port, or after a stop on the same one and with the same options as before. */
  async start(options = this.#options) {
    this.#options = options;
    const data = path.join(this.#folder, "data");
    this.#child = spawn(
      path.join(examples, "echo_server"),
      ["--listen", `127.0.0.1:${this.port}`, "--data", data, ...options],
      {
        env: { ...process.env, CHUNKWIRE_ADMIN_PASSWORD: PASSWORD, CHUNKWIRE_MOD_PASSWORD: MOD_PASSWORD },
        stdio: ["ignore", "pipe", "inherit"],
      },
    );
    await once(this.#child, "spawn");
    const { value: line } = await createInterface(this.#child.stdout)[Symbol.asyncIterator]().next();
    assert.match(String(line), /^listening on /);
    this.port = Number(line.split(":").at(-1));
  }

  /** Freezes the process while `action` runs. Its sockets stay open. */
  async whilePaused(action) {
    this.#child.kill("SIGSTOP");
    try {
      await action();
    } finally {
      this.#child.kill("SIGCONT");
    }
  }

  async stop() {
    if (this.#child?.kill()) await once(this.#child, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.#folder, { recursive: true });
  }
}
