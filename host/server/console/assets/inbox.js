// The inbox: a ticked checkbox is tracked by its plan, not its position, and no row moves while the page is open.

import { all, show } from "./elements.js";

const list = document.getElementById("rows");
const maxRows = Number(list?.dataset.maxRows);

/** The ticked plans, each as `ID:DIGEST`, saved in this entry of the browser's history. @type {Set<string>} */
const ticks = new Set(history.state?.ticks);
const saveTicks = () => history.replaceState({ ticks: [...ticks] }, "");
const planOf = (/** @type {string} */ tick) => tick.split(":")[0];
const boxes = () => all(".request input").filter((box) => box instanceof HTMLInputElement);

/** Whether a ticked plan has no row yet, as after a return to this page when the plan has ended meanwhile. */
export const lacksTickedRows = () => [...ticks].some((tick) => !document.getElementById(`row-${planOf(tick)}`));

/** The plans that the next poll must report on: those whose rows can still change, and the ticked ones. */
function followedPlans() {
  const open = all(".request:has([data-open])").map((row) => row.dataset.plan ?? "");
  return [...new Set([...open, ...[...ticks].map(planOf)])];
}

/** Where to ask for a newer version of this page. */
export const pollAddress = () => (list ? `/?rows=${followedPlans().join(".")}` : location.href);

/** Makes the checkboxes and the decision form agree with the ticks. */
export function showTicks() {
  for (const box of boxes()) {
    box.checked = ticks.has(box.value);
    // A tick stays on a plan that has ended, so that submitting it shows why it cannot be decided.
    box.disabled = !box.checked && !box.closest(".request:has([data-pending])");
  }
  const picked = boxes().filter((box) => box.checked);
  const needed = picked.some((box) => "needsReason" in box.dataset);
  for (const reason of all("#decide textarea")) reason.toggleAttribute("required", needed);
  for (const hint of all("#decide label span")) hint.textContent = needed ? "(needed to approve)" : "(optional)";
  for (const form of all("#decide")) {
    // The form leaves the flow when it is ready, and the page must not get shorter for that.
    form.parentElement?.style.setProperty("min-height", `${form.offsetHeight}px`);
    form.classList.toggle("ready", picked.length > 0);
  }
}

/**
 * Adds the rows that are new in `page` at the end. No row is ever removed or moved.
 * @param {Document} page The answer to a poll of `address`. @param {string} address
 */
export function mergeRows(page, address) {
  if (!list) return;
  const asked = new URL(address, location.href).searchParams.get("rows")?.split(".") ?? [];
  for (const plan of asked.filter((plan) => plan && !page.getElementById(`row-${plan}`))) markRemoved(plan);
  const fresh = all(".request", page).filter((row) => !document.getElementById(row.id));
  const room = Math.max(0, maxRows - list.children.length);
  list.append(...fresh.slice(0, room));
  show("#inbox", list.children.length > 0);
  show("#inbox-empty", list.children.length === 0);
  show("#inbox-full", fresh.length > room);
  show("#inbox-clear", all(".progress:not([data-open])").length > 0);
  showTicks();
}

/** Marks a plan that the store no longer has, as after its retention. @param {string} plan */
function markRemoved(plan) {
  const progress = document.getElementById(`progress-${plan}`);
  progress?.removeAttribute("data-open");
  progress?.removeAttribute("data-pending");
  progress?.replaceChildren("No longer stored");
  if (progress) return;
  for (const tick of ticks) if (planOf(tick) === plan) ticks.delete(tick);
  saveTicks();
}

/** Runs `update`, and makes up for whatever it adds or removes above the rows. @param {() => void} update */
export function keepingRowsInPlace(update) {
  if (!list?.children.length) return update();
  const before = list.getBoundingClientRect().top;
  const shift = () => list.getBoundingClientRect().top - before;
  update();
  if (shift() === 0) return;
  // Space that an earlier update left above the rows is used first.
  list.style.paddingTop = "";
  // A short page cannot scroll until it is made longer.
  document.body.style.minHeight = `${Math.ceil(scrollY + innerHeight + Math.max(0, shift()))}px`;
  scrollBy(0, Math.ceil(shift()));
  // What scrolling cannot make up, at the top of the page or in fractions of a pixel, is left as space.
  list.style.paddingTop = `${Math.max(0, -shift())}px`;
}

list?.addEventListener("change", ({ target: box }) => {
  if (!(box instanceof HTMLInputElement)) return;
  if (box.checked) ticks.add(box.value);
  else ticks.delete(box.value);
  saveTicks();
  showTicks();
});
// A link within the page makes a history entry of its own.
if (list) addEventListener("hashchange", saveTicks);
