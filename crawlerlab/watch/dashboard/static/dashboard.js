"use strict";

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => {
    if (!confirm(form.dataset.confirm)) event.preventDefault();
  });
}

for (const pictures of document.querySelectorAll(".pictures")) {
  const slider = pictures.querySelector(".slider");
  slider.addEventListener("input", (event) => {
    slider.style.setProperty("--split", `${event.target.value}%`);
  });
  const tabs = pictures.querySelectorAll("[data-show]");
  for (const tab of tabs) {
    tab.addEventListener("click", () => {
      pictures.dataset.mode = tab.dataset.show;
      for (const other of tabs) other.setAttribute("aria-pressed", other === tab);
    });
  }
}

// A list reloads when a sweep has changed it, unless the user is typing or choosing in it.
const live = document.querySelector("main[data-state]");
if (live) {
  let inUse = false;
  live.addEventListener("input", () => { inUse = true; });
  addEventListener("beforeunload", () => { inUse = true; });
  setInterval(async () => {
    if (document.hidden || inUse) return;
    const answer = await fetch("/state").catch(() => null);
    if (answer?.ok && (await answer.json()).state !== live.dataset.state && !inUse) location.reload();
  }, 1500);
}
