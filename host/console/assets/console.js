// Keeps a page current. Everything on it works without this.
"use strict";

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 10000;
// Deadlines are on the server's clock, which this one may not match.
const skew = Number(document.body.dataset.now) - Date.now();

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);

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

// In the inbox, the buttons act on what is ticked, and a reason is needed if any of that needs one.
function followSelection() {
  const picked = all(".requests input:checked");
  const needed = picked.some((box) => "needsReason" in box.dataset);
  for (const form of all(".decide")) form.classList.toggle("ready", picked.length > 0);
  for (const reason of all(".decide textarea")) reason.toggleAttribute("required", needed);
  for (const hint of all(".decide label span")) hint.textContent = needed ? "(needed to approve)" : "(optional)";
}

/**
 * Swaps in a newer version of a region, keeping what was typed, ticked and focused.
 * @param {HTMLElement} region @param {HTMLElement} newer
 */
function replace(region, newer) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const typed = all("input[id], textarea[id]", region);
  region.replaceWith(newer);
  for (const field of typed) document.getElementById(field.id)?.replaceWith(field);
  if (focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

async function refresh() {
  let reached = false;
  try {
    const response = await fetch(location.href);
    if (response.redirected) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    for (const region of all("[data-live]")) {
      const newer = page.getElementById(region.id);
      if (newer && newer.dataset.live !== region.dataset.live) replace(region, newer);
    }
    reached = true;
  } catch {
    // The notice below says so, and the next try is on its way.
  }
  for (const notice of all("#offline")) notice.hidden = reached;
  tick();
  followSelection();
  setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

document.addEventListener("change", followSelection);
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
tick();
followSelection();
setInterval(tick, 500);
// A page that answers a form cannot be fetched again.
if (document.querySelector("main [data-live]:not(#doubts)")) setTimeout(refresh, REFRESH_MS);
