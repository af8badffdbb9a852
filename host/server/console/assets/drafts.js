// Carries the text of a refused form through signing in again, and back into that form.

const key = (/** @type {string} */ path, /** @type {string} */ name) => `pawl-draft ${path} ${name}`;

export function keepDrafts() {
  try {
    for (const field of document.querySelectorAll("textarea")) {
      if (field.dataset.draftFor) {
        sessionStorage.setItem(key(field.dataset.draftFor, field.name), field.value);
      } else {
        field.value ||= sessionStorage.getItem(key(location.pathname, field.name)) ?? "";
        sessionStorage.removeItem(key(location.pathname, field.name));
      }
    }
  } catch {
    // Without storage, the text can still be copied from the sign-in page.
  }
}
