// Keeps a page current. Everything on it works without this.
"use strict";

const REFRESH_MS = 1000;
const HIDDEN_REFRESH_MS = 10000;
// Deadlines are on the server's clock, which this one may not match.
const skew = Number(document.body.dataset.now) - Date.now();

function tick() {
  for (const time of document.querySelectorAll("time[data-until]")) {
    const left = Math.max(0, Math.floor((time.dataset.until - Date.now() - skew) / 1000));
    const parts = [[Math.floor(left / 3600), "h"], [Math.floor(left / 60) % 60, "m"]].filter(([count]) => count);
    time.textContent = [...parts, [left % 60, "s"]].map((part) => part.join("")).join(" ");
    time.classList.toggle("soon", left < 60);
  }
  for (const time of document.querySelectorAll("time[data-at]")) {
    const at = new Date(Number(time.dataset.at));
    time.textContent = at.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
    delete time.dataset.at;
  }
}

// In the inbox, the buttons act on what is ticked, and a reason is needed if any of that needs one.
function followSelection() {
  if (!document.querySelector(".requests")) return;
  const picked = [...document.querySelectorAll(".requests input:checked")];
  const reason = document.getElementById("reason");
  reason.required = picked.some((box) => "needsReason" in box.dataset);
  reason.labels[0].lastElementChild.textContent = reason.required ? "(needed to approve)" : "(optional)";
  reason.parentElement.classList.toggle("ready", picked.length > 0);
}

// Swaps in a newer version of a region, keeping what was typed, ticked and focused.
function replace(region, newer) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const typed = [...region.querySelectorAll("input[id], textarea[id]")];
  region.replaceWith(newer);
  for (const field of typed) document.getElementById(field.id)?.replaceWith(field);
  if (focused?.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const response = await fetch(location.href);
    if (response.redirected) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    for (const region of document.querySelectorAll("[data-live]")) {
      const newer = page.getElementById(region.id);
      if (newer && newer.dataset.live !== region.dataset.live) replace(region, newer);
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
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
