// What a form must carry besides the cookie. Each scenario starts with requests to remove KEY_A, KEY_B and KEY_C.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { inspect, signIn, visit } from "./browser.js";

async function openPlan(page, key) {
  await page.getByRole("link", { name: key }).click();
  await page.getByLabel("Reason").fill("Rotated today");
}

const approve = (page) => page.getByRole("button", { name: "Approve", exact: true }).click();
const isApproved = (page) => page.getByText("1 of 1 approvals").waitFor();

/** Each way to send each form of a page with only what the page holds. It runs in the browser. */
function submissionsOf(html) {
  const page = new globalThis.DOMParser().parseFromString(html, "text/html");
  return [...page.querySelectorAll("form[method=post]")].flatMap((form) =>
    [...form.querySelectorAll("button")].reverse().map((button) => ({
      action: form.getAttribute("action"),
      fields: [...form.querySelectorAll("input, textarea"), button].map((field) => [field.name, field.value || "anything"]),
    })),
  );
}

export async function anotherPort({ open, url }) {
  const page = await open();
  const paths = [await page.getByRole("link", { name: "KEY_A" }).getAttribute("href"), "/", "/history", "/grants", "/plugins"];
  let cookie;
  const neighbour = createServer((request, response) => {
    cookie ??= request.headers.cookie;
    response.setHeader("content-type", "text/html").end("<title>Dev server</title>");
  });
  await once(neighbour.listen(0, "127.0.0.1").unref(), "listening");
  const tab = await page.context().newPage();
  await tab.goto(`http://127.0.0.1:${neighbour.address().port}/`);
  assert.match(cookie, /pawl-/);
  assert.equal(await tab.evaluate("localStorage.length"), 0);

  const actions = new Set();
  for (const path of paths) {
    const html = await (await fetch(url + path, { headers: { cookie } })).text();
    for (const { action, fields } of await tab.evaluate(submissionsOf, html)) {
      const body = new URLSearchParams(fields);
      const reply = await fetch(url + action, { method: "POST", headers: { cookie, origin: url }, body, redirect: "manual" });
      assert.equal(reply.status, 403, `${action} on ${path}`);
      actions.add(action);
    }
  }
  assert.deepEqual([...actions].sort(), ["/decide", "/history/verify", "/mode", "/sign-out"]);

  // The proof is sent with forms that act, and is in no page and no address.
  const proof = await page.evaluate("localStorage.getItem('pawl-proofs')");
  await openPlan(page, "KEY_B");
  await approve(page);
  await isApproved(page);
  await page.goto(`${url}/history`);
  await page.getByRole("button", { name: "Filter" }).click();
  await page.waitForURL(/kind=/);
  assert(!(page.url() + (await page.content())).includes(proof));
}

export async function secondTab({ open, url, token }) {
  const first = await open();
  await openPlan(first, "KEY_B");
  const second = await visit(first.context(), `${url}/sign-in`, /status of 401/);
  await signIn(second, token);
  await second.goto(`${url}/sign-in`);
  await second.getByLabel("Token").fill("mistyped");
  await second.keyboard.press("Enter");
  await second.getByText("not accepted").waitFor();
  await approve(first);
  await isApproved(first);
}

export async function lostProof({ open, token, screenshots }) {
  const page = await open();
  await openPlan(page, "KEY_B");
  await page.evaluate("localStorage.clear()");
  await approve(page);
  await page.getByText("nothing was done").waitFor();
  await inspect(page, `${screenshots}/refused`);
  await signIn(page, token);
  await page.waitForLoadState();
  assert.equal(await page.getByLabel("Reason").inputValue(), "Rotated today");
  await approve(page);
  await isApproved(page);
}

export async function withoutStorage({ open, token, screenshots }) {
  const forbidStorage = `for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } })`;
  const page = await open({}, (context) => context.addInitScript(forbidStorage));
  await inspect(page, `${screenshots}/inbox-token`);
  await openPlan(page, "KEY_B");
  await page.getByRole("main").getByLabel("Your token").fill(token);
  await approve(page);
  await isApproved(page);
}
