// Runs one scenario in Chromium for tests/e2e/sdk_clients/browser.rs, which judges it by the store and the disk.
//
// usage: node scenarios.js SCENARIO CONSOLE_URL TOKEN SCREENSHOT_DIR

import assert from "node:assert/strict";
import { launch, problems, signIn, visit } from "./browser.js";
import * as inbox from "./inbox-scenarios.js";
import * as proof from "./proof-scenarios.js";

const [name, url, token, screenshots] = process.argv.slice(2);
const browser = await launch({ backForwardCache: name.endsWith("WithCache") });
// Refused forms and a server that is cut off are part of the scenarios.
const EXPECTED = /status of (401|403|422)|ERR_FAILED/;

/** A signed-in tab of a new browser profile. */
async function open(options = {}, prepare) {
  const context = await browser.newContext(options);
  await prepare?.(context);
  const page = await visit(context, options.baseURL ?? url, EXPECTED);
  await signIn(page, token);
  return page;
}

try {
  await { ...inbox, ...proof }[name]({ open, url, token, screenshots });
} finally {
  await browser.close();
  process.stdin.destroy();
}
assert.deepEqual(problems, []);
