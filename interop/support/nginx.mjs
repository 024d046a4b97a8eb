// nginx with TLS in front of a server, set up as the manual shows.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";

import { example } from "./manual.mjs";
import { eventually } from "./server.mjs";

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Runs it until the test ends, and returns its origin. */
export async function startNginx(test, server) {
  const folder = mkdtempSync(path.join(tmpdir(), "chunkwire-nginx-"));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem";
  await promisify(execFile)("openssl", request.split(" "), { cwd: folder });
  const port = await freePort();
  const spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    path.join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${spools.join(" ")}
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location / { return 404; }
        ${example("nginx", server)}
      }
    }`,
  );
  const child = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { stdio: "inherit" });
  await once(child, "spawn");
  test.after(async () => {
    if (child.kill()) await once(child, "exit");
    rmSync(folder, { recursive: true });
  });
  await eventually(() => once(connect(port, "127.0.0.1").end(), "connect"));
  return `https://127.0.0.1:${port}`;
}
