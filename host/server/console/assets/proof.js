// Proves that a form comes from the browser that signed in. Every port of a host is sent the cookie, but only
// pages of this port can read its localStorage. A proof goes straight into the request, and never into a page.
"use strict";

{
  const KEY = "pawl-proofs";
  // A sign-in that fails leaves the earlier session in place, so the latest few proofs are all kept and sent.
  const KEPT = 12;

  const storedProofs = () => {
    try {
      return localStorage.getItem(KEY)?.split(" ") ?? [];
    } catch {
      return [];
    }
  };

  /** Returns a new proof, or none if it cannot be kept. */
  const newProof = () => {
    const bytes = crypto.getRandomValues(new Uint8Array(32));
    const proof = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    try {
      const earlier = storedProofs();
      // Removed first, so that the token fields show if the new value cannot be written.
      localStorage.removeItem(KEY);
      localStorage.setItem(KEY, [proof, ...earlier].slice(0, KEPT).join(" "));
      return [proof];
    } catch {
      return [];
    }
  };

  const showTokenFieldsIfNeeded = () => document.documentElement.classList.toggle("has-proof", storedProofs().length > 0);

  // Read as the form is sent, since another tab may have signed in after this page loaded.
  document.addEventListener("formdata", (event) => {
    const { target: form, formData } = /** @type {FormDataEvent} */ (event);
    if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
    const proofs = form.getAttribute("action") === "/sign-in" ? newProof() : storedProofs();
    for (const proof of proofs) formData.append("proof", proof);
  }, { capture: true });
  addEventListener("storage", showTokenFieldsIfNeeded);
  addEventListener("pageshow", showTokenFieldsIfNeeded);
  showTokenFieldsIfNeeded();
}
