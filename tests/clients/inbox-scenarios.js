// The inbox while its plans change. Each scenario starts with requests to remove KEY_A, KEY_B and KEY_C.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { setTimeout } from "node:timers/promises";
import { inspect, step } from "./browser.js";

const row = (page, key) => page.locator(".request", { hasText: key });
const box = (page, key) => row(page, key).getByRole("checkbox");
const shows = (page, key, text) => row(page, key).getByText(text, { exact: true }).waitFor();
const ticked = async (page) => (await page.locator(".request:has(:checked) h2").allTextContents()).map((text) => text.match(/KEY_./)[0]);

async function decide(page, button) {
  await page.getByLabel("Reason").fill("Checked");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: button }).click()]);
}

export async function goingBack({ open }) {
  const page = await open();
  await box(page, "KEY_B").check();
  await row(page, "KEY_B").getByRole("link").click();
  await page.locator("#plan").waitFor();
  await step("cancel A");
  await page.goBack();
  assert.deepEqual(await ticked(page), ["KEY_B"]);
  await page.goForward();
  await page.goBack();
  await page.reload();
  assert.deepEqual(await ticked(page), ["KEY_B"]);
  await decide(page, "Approve selected");
  assert.deepEqual(await ticked(page), []);
}

/** Chromium does not cache a page that is `no-store`, though other browsers may. A proxy drops that header. */
export async function goingBackWithCache({ open, url }) {
  const proxy = createServer((request, response) => {
    const forwarded = forward(url + request.url, { method: request.method, headers: request.headers }, (reply) => {
      delete reply.headers["cache-control"];
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(forwarded);
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const page = await open({ baseURL: `http://127.0.0.1:${proxy.address().port}` });
  await box(page, "KEY_B").check();
  await page.getByLabel("Reason").fill("Checked");
  await page.evaluate("addEventListener('pageshow', (event) => (window.restored = event.persisted))");
  await row(page, "KEY_B").getByRole("link").click();
  await page.locator("#plan").waitFor();
  await step("cancel A");

  // Playwright loses track of a restored page, so the rest goes through the DevTools protocol.
  const devTools = await page.context().newCDPSession(page);
  const evaluate = async (expression) => (await devTools.send("Runtime.evaluate", { expression })).result.value;
  const until = async (expression) => {
    for (let tries = 0; !(await evaluate(expression).catch(() => false)); tries++) {
      assert(tries < 600, `never true: ${expression}`);
      await setTimeout(100);
    }
  };
  await evaluate("history.back()");
  await until("window.restored && document.querySelector('.request').textContent.includes('withdrawn')");
  await evaluate("document.getElementById('approve').click()");
  await until("document.querySelector('#rows').textContent.includes('you approved')");
}

export async function goingBackWithoutScript({ open, token }) {
  const page = await open({ javaScriptEnabled: false });
  await box(page, "KEY_B").check();
  await row(page, "KEY_B").getByRole("link").click();
  await page.locator("#plan").waitFor();
  await step("cancel A");
  await page.goBack();
  assert.deepEqual(await ticked(page), []);
  await box(page, "KEY_B").check();
  await page.getByRole("main").getByLabel("Your token").fill(token);
  await decide(page, "Approve selected");
}

export async function denyingLate({ open }) {
  const page = await open();
  await box(page, "KEY_A").check();
  await box(page, "KEY_B").check();
  await step("approve A and B, and run B");
  await shows(page, "KEY_A", "approved");
  await shows(page, "KEY_B", "executed");
  await page.reload();
  await shows(page, "KEY_B", "executed");
  assert.deepEqual(await ticked(page), ["KEY_A", "KEY_B"]);
  await decide(page, "Deny selected");
  await page.getByRole("alert").filter({ hasText: "is executed" }).waitFor();
}

export async function pressingEnter({ open, token }) {
  for (const javaScriptEnabled of [true, false]) {
    const page = await open({ javaScriptEnabled });
    const sent = [];
    page.on("request", (request) => request.method() === "POST" && sent.push(request.url()));
    if (!javaScriptEnabled) await page.getByRole("main").getByLabel("Your token").fill(token);
    await box(page, "KEY_A").check();
    await box(page, "KEY_A").press("Enter");
    if (!javaScriptEnabled) await page.getByRole("main").getByLabel("Your token").press("Enter");
    await page.getByRole("link", { name: "Grants" }).click();
    await page.getByRole("heading", { name: "Grants", exact: true }).waitFor();
    assert.deepEqual(sent, []);
  }
}

export async function rowsStayInPlace({ open, screenshots }) {
  const pages = [await open({ viewport: { width: 1100, height: 1400 } }), await open({ viewport: { width: 375, height: 740 } })];
  const places = (page) => Promise.all([...["KEY_A", "KEY_B", "KEY_C"].map((key) => row(page, key)), page.locator("#approve")].map((it) => it.boundingBox()));
  for (const page of pages) await box(page, "KEY_C").check();
  const before = await Promise.all(pages.map(places));
  const unmoved = async (change, appears) => {
    for (const [index, page] of pages.entries()) {
      await appears(page);
      for (const [place, { x, y, height }] of (await places(page)).entries()) {
        const was = before[index][place];
        assert(Math.hypot(x - was.x, y - was.y, height - was.height) < 1, `after "${change}", ${JSON.stringify(was)} is at ${[x, y, height]}`);
      }
    }
  };
  const after = (change, appears) => step(change).then(() => unmoved(change, appears));

  await after("cancel A", (page) => shows(page, "KEY_A", "withdrawn"));
  await after("approve B", (page) => shows(page, "KEY_B", "you approved"));
  await after("request D", (page) => row(page, "KEY_D").waitFor());
  await after("lose track of B", (page) => page.getByText("Unknown outcome").waitFor());
  await after("record a finding", (page) => page.getByText("Unknown outcome").waitFor({ state: "hidden" }));
  for (const page of pages) await page.route("**/*", (route) => route.abort());
  await unmoved("going offline", (page) => page.getByText("cannot be reached").waitFor());
  for (const page of pages) await page.unroute("**/*");
  await unmoved("coming back", (page) => page.getByText("cannot be reached").waitFor({ state: "hidden" }));
  assert(await box(pages[0], "KEY_A").isDisabled());
  assert.match(await pages[0].locator(".request").last().textContent(), /KEY_D/);
  await after("pin read-only", (page) => page.getByText("pins it").waitFor());
  await inspect(pages[0], `${screenshots}/inbox-ended`);
}

export async function noticingThePin({ open }) {
  const page = await open();
  await page.getByRole("button", { name: "Allow writes" }).waitFor();
  await step("pin read-only");
  await page.getByText("pins it").waitFor();
  assert.equal(await page.getByRole("button", { name: "Allow writes" }).count(), 0);
}
