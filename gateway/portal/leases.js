// The buttons that renew leases, and their ends in the visitor's own time zone.
import { write } from "./api.js";

const FORMAT = { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
for (const time of document.querySelectorAll(".lease time")) {
  time.textContent = new Date(1000 * time.dataset.seconds).toLocaleString(undefined, FORMAT);
}

for (const form of document.querySelectorAll("form.lease")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, output] = form.querySelectorAll("button, output");
    [button.disabled, output.value] = [true, "Renewing…"];
    try {
      await write("POST", `/userquota/api/guests/${form.dataset.vmid}/renew`);
      location.reload();
    } catch (error) {
      [button.disabled, output.value] = [false, error.message];
    }
  });
}
