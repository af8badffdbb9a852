// What the scripts that drive the console in Chromium share.

import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** What went wrong without stopping the script. It must be empty at the end. */
export const problems = [];

export function launch({ backForwardCache = false } = {}) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const ignoreDefaultArgs = backForwardCache ? ["--disable-back-forward-cache"] : [];
  return chromium.launch({ executablePath, args: ["--disable-quic"], ignoreDefaultArgs });
}

/** Opens a tab. `expected` matches the errors that the scenario provokes. */
export async function visit(context, url, expected) {
  const [page, { origin }] = [await context.newPage(), new URL(url)];
  page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(origin) || problems.push(`fetched ${request.url()}`));
  await page.goto(url);
  return page;
}

export async function signIn(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
}

/** Holds a page to axe-core in both themes and at two widths, and saves screenshots whose paths start with `name`. */
export async function inspect(page, name) {
  for (const [colorScheme, width] of [["dark", 375], ["light", 375], ["dark", 1100], ["light", 1100]]) {
    const view = `${name}-${colorScheme}-${width}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 740 });
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate("axe.run()");
    problems.push(...violations.map(({ id, impact, nodes }) => `${view}: ${impact} ${id} at ${nodes[0].html}`));
    if (await page.evaluate("document.documentElement.scrollWidth > innerWidth")) problems.push(`${view} is too wide`);
    await page.screenshot({ path: `${view}.png`, fullPage: true, caret: "initial" });
  }
}

let replies;

/** Has the Rust test take a step outside the browser, and waits until it has. */
export async function step(name) {
  replies ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  console.log(name);
  if ((await replies.next()).done) throw new Error(`the test ended at the step "${name}"`);
}
