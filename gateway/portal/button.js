// A link to the quota page that shows how the account stands. It uses nothing of Proxmox's interface.
{
  const RED = "#c42b35", AMBER = "#9a5b00";
  const COLOURS = { none: "#5a6475", ok: "#1b7a55", unknown: "#6a55c2", near: AMBER, expiring: AMBER, ending: AMBER };
  const POLL_MS = 60_000, AFTER_CLICK_MS = 5000;

  const link = document.createElement("a");
  Object.assign(link, { id: "userquota-button", href: "/userquota/", target: "userquota" });
  // Above every dialog's mask, as a refusal is when it is wanted. At the right edge, each task has its own button.
  // The interface for phones has its tabs along the bottom, and its own button at the right.
  const phone = matchMedia("(pointer: coarse) and (max-width: 700px)").matches;
  link.style.cssText = `
    position: fixed; ${phone ? "left: 8px; bottom: 88px" : "right: 56px; bottom: 6px"}; z-index: 2147483647;
    max-width: 70vw; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; padding: 7px 16px; border-radius: 16px;
    color: #fff; box-shadow: 0 1px 4px #0006; font: 600 13px/18px sans-serif; text-decoration: none`;
  const show = ({ state = "none", text }) => {
    link.textContent = text ? `My quota · ${text}` : "My quota";
    link.style.background = COLOURS[state] ?? RED;
  };
  show({});
  document.documentElement.append(link); // the interface for phones empties the body

  let due = 0, cookie;
  const soon = () => (due = Math.min(due, Date.now() + AFTER_CLICK_MS));
  addEventListener("click", soon, true);
  addEventListener("focus", soon);
  (async () => {
    for (;;) {
      // The cookie changes when someone logs in or out.
      if (!document.hidden && (Date.now() >= due || document.cookie !== cookie)) {
        [due, cookie] = [Date.now() + POLL_MS, document.cookie];
        show(await fetch("/userquota/api/state").then((reply) => reply.json()).catch(() => ({})));
      }
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  })();
}
