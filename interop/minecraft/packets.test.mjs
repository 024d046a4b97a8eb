// minecraft-protocol, which shares no code with chunkwire, parses its Minecraft 1.7 packets.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { deflateSync, inflateSync } from "node:zlib";

import protocol from "minecraft-protocol";
import framing from "minecraft-protocol/src/transforms/framing.js";

const PLAY = { state: "play", version: "1.7.10" };
const examples =
  process.env.CHUNKWIRE_EXAMPLES ??
  fileURLToPath(new URL("../../target/debug/examples", import.meta.url));

/** The packets in a run of frames. Each must be read to its last byte. */
async function parse(frames) {
  const parser = protocol.createDeserializer({ ...PLAY, isServer: false });
  // Reading the splitter as a stream would join the packets again.
  const packets = [];
  const splitter = framing.createSplitter().on("data", (packet) => packets.push(packet));
  await once(splitter.end(frames), "end");
  return packets.map((packet) => {
    const { data, metadata } = parser.parsePacketBuffer(packet);
    assert.equal(metadata.size, packet.length);
    return data;
  });
}

test("every kind of frame from the sender has the expected fields", async () => {
  const path = join(examples, "../../tmp/minecraft-frames.json");
  assert.ok(existsSync(path), `${path} is missing: run cargo test --features voxel --test voxel`);
  const cases = JSON.parse(readFileSync(path, "utf8"));
  const packets = await parse(Buffer.from(cases.map(({ frame }) => frame).join(""), "hex"));
  assert.equal(packets.length, cases.length);
  assert.deepEqual(
    new Set(packets.map(({ name }) => name)),
    new Set(["map_chunk", "map_chunk_bulk", "block_change", "multi_block_change"]),
  );
  cases.forEach((expected, index) => {
    const { name, params } = packets[index];
    assert.equal(name, expected.name);
    for (const [field, value] of Object.entries(expected.params)) {
      assert.deepEqual(params[field], value, `${field} of packet ${index}`);
    }
    const data = params.compressedChunkData;
    assert.equal(data ? inflateSync(data).length : 0, expected.inflatedBytes);
  });
});

test("anti_xray reads that library's packets, and hides only the buried ore", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "chunkwire-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const [input, output] = [join(folder, "in.bin"), join(folder, "out.bin")];

  // One section of stone, with a diamond on its surface and one inside.
  const [buried, exposed] = [0x555, 0xf55];
  const shown = Buffer.alloc(10240 + 256).fill(1, 0, 4096);
  shown[exposed] = 56;
  const stored = Buffer.from(shown);
  stored[buried] = 56;

  const writer = protocol.createSerializer({ ...PLAY, isServer: true });
  for (const [xs, name] of [
    [[-1], "map_chunk"],
    [[-1, 0, 1], "map_chunk_bulk"],
  ]) {
    const packets = xs.map((x) => {
      const header = { x, z: -9, groundUp: true, bitMap: 1, addBitMap: 0 };
      const params = { ...header, compressedChunkData: deflateSync(stored) };
      return writer.createPacketBuffer({ name: "map_chunk", params });
    });
    const frames = await Readable.from(packets).pipe(framing.createFramer()).toArray();
    writeFileSync(input, Buffer.concat(frames));
    execFileSync(join(examples, "anti_xray"), [input, output]);

    const [packet, ...rest] = await parse(readFileSync(output));
    assert.deepEqual([packet.name, rest], [name, []]);
    const columns = packet.params.meta ?? [packet.params];
    assert.deepEqual(new Set(columns.map(({ x }) => x)), new Set(xs));
    const data = inflateSync(packet.params.compressedChunkData);
    assert.ok(data.equals(Buffer.concat(xs.map(() => shown))));
  }
});
