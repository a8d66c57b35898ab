// The staff's page: the search in the list, and the forms that give and end a boost.
import { submit, write } from "./api.js";

const filter = document.getElementById("filter");
const boosts = document.getElementById("boosts");

function showMatches() {
  const words = filter.words.value.toLowerCase().split(/\s+/);
  const rows = [...document.querySelectorAll(".accounts > li")];
  for (const row of rows) {
    const text = row.dataset.words.toLowerCase();
    row.hidden = !(row.dataset.kinds.includes(filter.kind.value) && words.every((word) => text.includes(word)));
  }
  for (const policy of document.querySelectorAll(".policy")) policy.hidden = !policy.querySelector("li:not([hidden])");
  const shown = rows.filter((row) => !row.hidden).length;
  filter.shown.value = shown < rows.length ? `${shown} of ${rows.length} accounts` : "";
}

function give(form) {
  const boost = { [boosts.dataset.kind]: boosts.dataset.name, ...Object.fromEntries(new FormData(form)) };
  for (const input of form.querySelectorAll("[data-key]")) {
    const { key, item, unit } = input.dataset;
    const amount = `${input.valueAsNumber}${unit}`;
    if (input.valueAsNumber) boost[key] = item ? { ...boost[key], [item]: amount } : amount;
  }
  return write("POST", "/userquota/api/boosts", JSON.stringify(boost));
}

const end = (form) => write("DELETE", `/userquota/api/boosts/${encodeURIComponent(form.dataset.id)}`);

async function save(form) {
  await (form.id === "give" ? give : end)(form);
  form.reset();
  history.replaceState(null, "", "#boosts");
}

if (filter) {
  filter.addEventListener("input", showMatches);
  // Going back to the list restores what was typed.
  addEventListener("pageshow", () => setTimeout(showMatches));
  filter.addEventListener("submit", (event) => {
    event.preventDefault();
    document.querySelector(".accounts > li:not([hidden]) a")?.focus();
  });
}

let busy = false; // A button that is disabled would lose the keyboard's focus.
boosts?.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!busy) submit(event.target, "Saving…", save, (value) => (busy = value));
});
