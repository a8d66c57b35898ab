"use strict";

const MOST_TO_OPEN = 10; // opening every match of one letter would lay out thousands of tables
const search = document.getElementById("search");
const textOf = (element) => element.textContent.toLowerCase();

// Headings of the guest tables are left out, or a search for "name" would match every user.
const sections = [...document.querySelectorAll("section")].map((section) => ({
  section,
  entries: [...section.querySelectorAll(".entry")].map((element) => ({
    element,
    own: textOf(element.querySelector("summary") ?? element),
    guests: [...element.querySelectorAll(".guest")].map((row) => ({ row, text: textOf(row) })),
  })),
}));
const tiles = [...document.querySelectorAll(".tiles button")];
const routine = document.getElementById("routine");
let state = null; // that of the tile which is pressed
let opened = [];

// Shows or hides an entry, and returns whether it was found through one of its guests.
function filter({ element, own, guests }, words) {
  const missing = words.filter((word) => !own.includes(word));
  let byGuest = false;
  for (const { row, text } of guests) {
    const hit = missing.length > 0 && missing.every((word) => text.includes(word));
    row.classList.toggle("hit", hit);
    byGuest ||= hit;
  }
  element.hidden = (missing.length > 0 && !byGuest) || (state !== null && element.dataset.state !== state);
  return byGuest && !element.hidden;
}

// Adds up the accounts that are shown.
function showTotals() {
  const shown = ".entry[data-state]:not([hidden])";
  const figure = (amount) => (Number.isFinite(amount) ? Number(amount.toFixed(2)) : "unlimited");
  const meters = [...document.querySelectorAll(`${shown} [data-sum]`)].map((meter) => meter.dataset);
  for (const total of document.querySelectorAll("[data-total]")) {
    const parts = meters.filter(({ sum }) => sum === total.dataset.total);
    const add = (key) => figure(parts.reduce((sum, part) => sum + Number(part[key]), 0));
    total.hidden = parts.length === 0;
    total.querySelector("b").textContent = `${add("used")} / ${add("limit")}`;
  }
  document.getElementById("totals")?.toggleAttribute("hidden", meters.length === 0);
  document.getElementById("at-least")?.toggleAttribute("hidden", !document.querySelector(`${shown}[data-unknown]`));
}

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const filtering = words.length > 0 || state !== null;
  const byGuest = [];
  for (const { section, entries } of sections) {
    byGuest.push(...entries.filter((entry) => filter(entry, words)).map((entry) => entry.element));
    const shown = entries.filter((entry) => !entry.element.hidden).length;
    section.querySelector(".count").textContent = filtering ? `${shown} of ${entries.length}` : shown;
    section.hidden = filtering && shown === 0;
  }
  document.getElementById("nothing").hidden = sections.some(({ section }) => !section.hidden);
  for (const element of opened) element.open = false;
  opened = byGuest.length > MOST_TO_OPEN ? [] : byGuest.filter((element) => !element.open);
  if (words.length > 0 && routine?.open === false) opened.push(routine);
  for (const element of opened) element.open = true;
  showTotals();
}

search.hidden = false;
search.addEventListener("input", update);
for (const tile of tiles) {
  tile.disabled = false;
  tile.addEventListener("click", () => {
    state = state === tile.value ? null : tile.value;
    for (const each of tiles) each.setAttribute("aria-pressed", each.value === state);
    update();
  });
}
