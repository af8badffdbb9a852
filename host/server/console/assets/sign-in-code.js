// Signs in with the single-use code from `pawl console`. It comes in the fragment, which no server or proxy is sent.

export function signInWithCode() {
  const code = /^#code=([0-9a-f]+)$/.exec(location.hash)?.[1];
  const form = document.querySelector('form[action="/sign-in"]');
  if (!code || !(form instanceof HTMLFormElement)) return;
  history.replaceState(null, "", location.pathname);
  form.addEventListener("formdata", (event) => event.formData.append("code", code), { once: true });
  form.submit();
}
