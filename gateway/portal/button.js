// A link to the quota page, in a corner that Proxmox's interface leaves free. It uses nothing of that interface.
{
  const link = document.createElement("a");
  Object.assign(link, { id: "userquota-button", href: "/userquota/", target: "userquota", textContent: "My quota" });
  // Proxmox's windows lie from 19000 up, and must cover it. At the right edge, each task has its own button.
  link.style.cssText = `
    position: fixed; right: 56px; bottom: 14px; z-index: 18000; padding: 7px 16px; border-radius: 16px;
    background: #1b7a55; color: #fff; box-shadow: 0 1px 4px #0006; font: 600 13px/18px sans-serif; text-decoration: none`;
  document.body.append(link);
}
