import assert from "node:assert/strict";
import { test } from "node:test";
import { Refused } from "./pawl.js";
import { add } from "./plugin.js";

const note = { name: "todo", text: "buy milk" };

test("plans one new file", () => {
  const host = { stat: () => undefined };
  const plan = add.dryRun(host, note, add.preflight(host, note));
  assert.deepEqual(plan.effects, [{ create: { dir: "data", path: "todo" }, contents: "buy milk" }]);
});

test("refuses to overwrite", () => {
  assert.throws(() => add.preflight({ stat: () => ({}) }, note), Refused);
});
