// The manual's own examples, so that what it shows is what is tested.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** The block of code in a language, aimed at a test's server in place of the default address. */
export function example(language, server) {
  const manual = readFileSync(new URL("../../docs/clients.md", import.meta.url), "utf8");
  const code = manual.split(`\`\`\`${language}\n`)[1].split("```")[0];
  assert.ok(code.includes("http://127.0.0.1:13374/"));
  return code.replaceAll("http://127.0.0.1:13374", server.origin);
}
