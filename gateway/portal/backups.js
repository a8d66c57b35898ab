// The buttons that restore and remove the backups of deleted guests.
{
  const section = document.getElementById("backups");

  async function call(method, path, params, headers) {
    const reply = await fetch(path, { method, headers, body: params && new URLSearchParams(params) });
    const document = await reply.json().catch(() => ({}));
    if (!reply.ok) throw new Error(document.message || reply.statusText || `Error ${reply.status}`);
    return document.data;
  }

  // Renewing the ticket gives a CSRF token, as it does for Proxmox's own interface.
  async function write(method, path, params) {
    const ticket = decodeURIComponent(document.cookie.match(/(?:^|; )PVEAuthCookie=([^;]*)/)?.[1] ?? "");
    const login = await call("POST", "/api2/json/access/ticket", { username: section.dataset.user, password: ticket });
    return call(method, path, params, { CSRFPreventionToken: login.CSRFPreventionToken });
  }

  async function restore(form) {
    const { vmid, pool, volid, type } = form.dataset;
    const { node, ...storage } = Object.fromEntries(new FormData(form));
    const source = type === "lxc" ? { ostemplate: volid, restore: 1 } : { archive: volid };
    const task = await write("POST", `/api2/json/nodes/${node}/${type}`, { vmid, pool, ...storage, ...source });
    for (;;) {
      const { exitstatus } = await call("GET", `/api2/json/nodes/${node}/tasks/${encodeURIComponent(task)}/status`);
      if (/^(OK|WARNINGS)/.test(exitstatus)) return;
      if (exitstatus) throw new Error(exitstatus);
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  }

  const remove = (form) => write("DELETE", `/userquota/api/backups/${encodeURIComponent(form.dataset.volid)}`);

  section.addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = event.target;
    const removing = event.submitter.value === "remove";
    if (removing && !confirm(`Remove ${form.dataset.volid}? This cannot be undone.`)) return;
    const output = form.querySelector("output");
    const setBusy = (busy) => section.querySelectorAll("button").forEach((button) => (button.disabled = busy));
    output.value = removing ? "Removing…" : "Restoring…";
    setBusy(true);
    try {
      await (removing ? remove : restore)(form);
      location.reload();
    } catch (error) {
      output.value = error.message;
      setBusy(false);
    }
  });
}
