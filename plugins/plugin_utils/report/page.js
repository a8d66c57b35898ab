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
  element.hidden = missing.length > 0 && !byGuest;
  return byGuest;
}

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const byGuest = [];
  for (const { section, entries } of sections) {
    byGuest.push(...entries.filter((entry) => filter(entry, words)).map((entry) => entry.element));
    const shown = entries.filter((entry) => !entry.element.hidden).length;
    section.querySelector(".count").textContent = words.length ? `${shown} of ${entries.length}` : shown;
    section.hidden = words.length > 0 && shown === 0;
  }
  document.getElementById("nothing").hidden = sections.some(({ section }) => !section.hidden);
  for (const element of opened) element.open = false;
  opened = byGuest.length > MOST_TO_OPEN ? [] : byGuest.filter((element) => !element.open);
  for (const element of opened) element.open = true;
}

search.hidden = false;
search.addEventListener("input", update);
