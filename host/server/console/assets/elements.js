// Typed look-ups of a page's elements.

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
export const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);

/** @param {string} selector @param {boolean} shown */
export function show(selector, shown) {
  for (const element of all(selector)) element.hidden = !shown;
}
