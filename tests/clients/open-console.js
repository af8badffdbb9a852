// Stands in for the browser that `pawl console` starts, and approves the request to remove KEY_B there.
//
// usage: node open-console.js FILE

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const browser = await launch();
try {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(process.argv[2]).href, { waitUntil: "commit" });
  await page.getByRole("link", { name: "KEY_B" }).click();
  assert.equal(new URL(page.url()).hostname, "localhost");
  await page.getByLabel("Reason").fill("Rotated today");
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await page.getByText("1 of 1 approvals").waitFor();
  const session = await page.context().newCDPSession(page);
  const { entries } = await session.send("Page.getNavigationHistory");
  assert.deepEqual(entries.filter(({ url }) => url.includes("code=")), []);
} finally {
  await browser.close();
}
