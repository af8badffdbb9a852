// Keeps a page current. Everything on it works without this.
/// <reference path="./proof.js" />

import { keepDrafts } from "./drafts.js";
import { all, show } from "./elements.js";
import { keepingRowsInPlace, lacksTickedRows, mergeRows, pollAddress, showTicks } from "./inbox.js";
import { signInWithCode } from "./sign-in-code.js";

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 10000;
// Deadlines are on the server's clock, which this one may not match.
const skew = Number(document.body.dataset.now) - Date.now();

function tick() {
  for (const time of all("time[data-until]")) {
    const left = Math.max(0, Math.floor((Number(time.dataset.until) - Date.now() - skew) / 1000));
    const parts = [[Math.floor(left / 3600), "h"], [Math.floor(left / 60) % 60, "m"]].filter(([count]) => count);
    time.textContent = [...parts, [left % 60, "s"]].map((part) => part.join("")).join(" ");
    time.classList.toggle("soon", left < 60);
  }
  for (const time of all("time[data-at]")) {
    const at = new Date(Number(time.dataset.at));
    time.textContent = at.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
    delete time.dataset.at;
  }
}

/**
 * Swaps in a newer version of a region, keeping what was typed and focused.
 * @param {HTMLElement} region @param {HTMLElement} newer
 */
function replace(region, newer) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  // A token field has no id, and is known by its form.
  const selectorOf = (/** @type {HTMLElement} */ field) =>
    field.id ? `#${field.id}` : `form[action="${field.closest("form")?.getAttribute("action")}"] .token input`;
  const typed = all("input[id], textarea[id], .token input", region);
  const counterparts = typed.map((field) => newer.querySelector(selectorOf(field)));
  region.replaceWith(newer);
  typed.forEach((field, index) => counterparts[index]?.replaceWith(field));
  const refocused = focused?.id ? document.getElementById(focused.id) : focused;
  if (refocused instanceof HTMLElement) refocused.focus({ preventScroll: true });
}

/** @param {Document} page */
function update(page) {
  document.title = page.title;
  for (const region of all("[data-live]")) {
    const newer = page.getElementById(region.id);
    if (newer && newer.dataset.live !== region.dataset.live) replace(region, newer);
  }
}

async function refresh() {
  try {
    const address = pollAddress();
    const response = await fetch(address);
    if (response.redirected) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    keepingRowsInPlace(() => {
      update(page);
      mergeRows(page, address);
      show("#offline", false);
    });
  } catch {
    keepingRowsInPlace(() => show("#offline", true));
  }
  tick();
  setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
signInWithCode();
tick();
keepDrafts();
showTicks();
setInterval(tick, 500);
// A page that answers a form cannot be fetched again.
if (document.querySelector("main [data-live]:not(#unknown-outcomes)")) setTimeout(refresh, lacksTickedRows() ? 0 : REFRESH_MS);
