// The buttons that restore and remove the backups of deleted guests.
import { call, submit, write } from "./api.js";

const section = document.getElementById("backups");

async function restore(form) {
  const { vmid, pool, volid, type } = form.dataset;
  const { node, ...storage } = Object.fromEntries(new FormData(form));
  const source = type === "lxc" ? { ostemplate: volid, restore: 1 } : { archive: volid };
  const params = new URLSearchParams({ vmid, pool, ...storage, ...source });
  const task = await write("POST", `/api2/json/nodes/${node}/${type}`, params);
  for (;;) {
    const { exitstatus } = await call("GET", `/api2/json/nodes/${node}/tasks/${encodeURIComponent(task)}/status`);
    if (/^(OK|WARNINGS)/.test(exitstatus)) return;
    if (exitstatus) throw new Error(exitstatus);
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}

const remove = (form) => write("DELETE", `/userquota/api/backups/${encodeURIComponent(form.dataset.volid)}`);
const setBusy = (busy) => section.querySelectorAll("button").forEach((button) => (button.disabled = busy));

section.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (event.submitter.value !== "remove") submit(form, "Restoring…", restore, setBusy);
  else if (confirm(`Remove ${form.dataset.volid}? This cannot be undone.`)) submit(form, "Removing…", remove, setBusy);
});
