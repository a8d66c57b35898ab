// Calls to Proxmox and to the portal, with the visitor's own ticket. A failure throws its message.
export async function call(method, path, body, headers) {
  const reply = await fetch(path, { method, headers, body });
  const answer = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(answer.message || reply.statusText || `Error ${reply.status}`);
  return answer.data;
}

// Renewing the ticket gives a CSRF token, as it does for Proxmox's own interface.
export async function write(method, path, body) {
  const ticket = decodeURIComponent(document.cookie.match(/(?:^|; )PVEAuthCookie=([^;]*)/)?.[1] ?? "");
  const renewal = new URLSearchParams({ username: document.body.dataset.user, password: ticket });
  const login = await call("POST", "/api2/json/access/ticket", renewal);
  return call(method, path, body, { CSRFPreventionToken: login.CSRFPreventionToken });
}

// Does a form's work, and then loads the page anew. Until then the form shows `doing`, or else why it failed.
export async function submit(form, doing, work, setBusy) {
  const output = form.querySelector("output");
  output.value = doing;
  setBusy(true);
  try {
    await work(form);
    location.reload();
  } catch (error) {
    output.value = error.message;
    setBusy(false);
  }
}
