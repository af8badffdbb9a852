// Drives the console in Chromium for tests/e2e/sdk_clients.rs: two people approve one plan, the first
// with only the keyboard, and every page is held to axe-core in both themes and at two widths.
//
// usage: node console.js PLAN_URL FIRST_TOKEN SECOND_TOKEN SCREENSHOT_DIR
//
// Prints "approved" when both have, and then expects the plan to be executed and another to be requested.

import assert from "node:assert/strict";
import { inspect, launch, problems, signIn, visit } from "./browser.js";

const [planUrl, firstToken, secondToken, screenshots] = process.argv.slice(2);
const { origin } = new URL(planUrl);
const browser = await launch();
const visitor = async (url) => visit(await browser.newContext(), url);

async function tabTo(page, id) {
  for (let presses = 0; (await page.evaluate("document.activeElement.id")) !== id; presses++) {
    assert(presses < 30, `the Tab key never reaches #${id}`);
    await page.keyboard.press("Tab");
  }
}

const first = await visitor(planUrl);
await inspect(first, `${screenshots}/sign-in`);
await signIn(first, firstToken);
assert.equal(first.url(), planUrl);

// The second person has ticked the plan and begun to type when the first one's vote comes in.
const second = await visitor(origin);
await signIn(second, secondToken);
await second.getByRole("checkbox").first().check();
await second.getByLabel("Reason").fill("Checked that nothing reads it");

await tabTo(first, "reason");
await first.keyboard.type("Rotated this morning");
await tabTo(first, "approve");
await first.keyboard.press("Enter");
await first.getByText("1 of 2 approvals").waitFor();

await second.getByText("1 of 2 approvals").waitFor();
await inspect(second, `${screenshots}/inbox`);
const onlooker = await visitor(planUrl);
await signIn(onlooker, secondToken);
await inspect(onlooker, `${screenshots}/plan`);
await second.getByRole("button", { name: "Approve selected" }).click();
await first.getByText("2 of 2 approvals").waitFor();
console.log("approved");

// Neither page is reloaded: the outcome and the next request arrive by themselves.
await first.getByText("Executed: the target was changed").waitFor();
await second.getByRole("link", { name: "NEXT_KEY" }).waitFor();
await inspect(first, `${screenshots}/outcome`);
for (const section of ["History", "Grants", "Plugins"]) {
  await second.getByRole("link", { name: section, exact: true }).click();
  await second.getByRole("heading", { name: section, exact: true }).waitFor();
  await inspect(second, `${screenshots}/${section.toLowerCase()}`);
}
await browser.close();
assert.deepEqual(problems, []);
