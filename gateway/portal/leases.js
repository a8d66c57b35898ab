// The buttons that renew leases, and their ends in the visitor's own time zone.
import { submit, write } from "./api.js";

const FORMAT = { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
for (const time of document.querySelectorAll(".lease time")) {
  time.textContent = new Date(1000 * time.dataset.seconds).toLocaleString(undefined, FORMAT);
}

const renew = (form) => write("POST", `/userquota/api/guests/${form.dataset.vmid}/renew`);

for (const form of document.querySelectorAll("form.lease")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(form, "Renewing…", renew, (busy) => (form.querySelector("button").disabled = busy));
  });
}
