// Runs the live preview and the picker. All that comes from the page is set as text.
"use strict";

const form = byId("watch-form");
const [note, lines] = [byId("preview-note"), byId("preview-lines")];
let newest = 0, timer;

function tell(text, isFailure = false) {
  note.textContent = text;
  note.classList.toggle("error", isFailure);
}

async function ask(load) {
  const url = new URL(form.dataset.preview, location);
  url.searchParams.set("load", load);
  try {
    const answer = await fetch(url, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    return await answer.json();
  } catch {
    return { failure: "The dashboard did not answer. It may have stopped, or the watch is gone." };
  }
}

function show(answer, marksFields = true) {
  for (const field of marksFields ? form.querySelectorAll("[aria-describedby]") : []) {
    const message = answer.errors?.[field.id] ?? "";
    byId(`${field.id}-error`).textContent = message;
    field.setAttribute("aria-invalid", Boolean(message));
  }
  lines.classList.toggle("stale", Boolean(answer.errors));
  if (answer.errors) return tell(answer.errors[""] ?? "Correct the marked field.", true);
  tell(answer.failure ?? answer.note, Boolean(answer.failure));
  lines.replaceChildren(...(answer.lines ?? []).map((textContent) =>
    Object.assign(document.createElement("p"), { textContent, dir: "auto" })));
}

// One request is under way at a time, so typing while a slow page loads queues no others.
let underWay = Promise.resolve();
function preview(load, marksFields) {
  clearTimeout(timer);
  const turn = ++newest;
  note.parentElement.ariaBusy = true;
  const slow = setTimeout(() => turn === newest && tell("Loading the page…"), 400);
  underWay = underWay.then(async () => {
    const answer = turn === newest && await ask(load);
    clearTimeout(slow);
    if (turn !== newest) return;
    note.parentElement.ariaBusy = false;
    show(answer, marksFields);
  });
}

// The page is fetched only once the user works on its rules, and never while its address is typed.
const RULES = /^(select|remove|ignore)/;
form.addEventListener("input", ({ target }) => {
  clearTimeout(timer);
  timer = setTimeout(preview, 300, RULES.test(target.name) ? "needed" : "stored");
});
form.addEventListener("submit", () => clearTimeout(timer));
byId("load").addEventListener("click", () => preview("again"));
preview("stored", false);

// A form that a link has filled in may appear between the two halves of someone's double click.
if (location.search) {
  const save = form.querySelector(".save button");
  const pause = () => {
    save.disabled = true;
    setTimeout(() => { save.disabled = false; }, 600);
  };
  pause();
  addEventListener("focus", pause);
}

const [picker, picture] = [byId("picker"), byId("picture")];
let page, chosen;

function frame(box, index) {
  box.hidden = index === undefined;
  if (box.hidden) return;
  const sizes = [page.width, page.height];
  const [left, top, width, height] = page.elements[index].box.map((n, i) => `${100 * n / sizes[i % 2]}%`);
  Object.assign(box.style, { left, top, width, height });
}

function choose(index) {
  if (!page.elements[index]) return;
  frame(byId("chosen"), chosen = index);
  const [selector, text] = byId("picked").children;
  selector.textContent = page.elements[index].selector;
  text.textContent = page.elements[index].text;
}

function smallestAt(event) {
  const shown = picture.getBoundingClientRect(), scale = page.width / shown.width;
  const x = (event.clientX - shown.left) * scale, y = (event.clientY - shown.top) * scale;
  let found, least = Infinity;
  page.elements.forEach(({ box: [left, top, width, height] }, index) => {
    const isInside = x >= left && x < left + width && y >= top && y < top + height;
    if (isInside && width * height <= least) [found, least] = [index, width * height];
  });
  return found;
}

function take(key) {
  const field = byId(key), { selector } = page.elements[chosen];
  field.value = [...new Set([...field.value.split("\n").filter(Boolean), selector])].join("\n");
  picker.close();
  field.focus();
}

byId("pick").addEventListener("click", async ({ target: button }) => {
  if (button.ariaBusy === "true") return;
  clearTimeout(timer);
  const label = button.textContent;
  Object.assign(button, { ariaBusy: true, textContent: "Drawing the page…" });
  const answer = await ask("picture");
  Object.assign(button, { ariaBusy: false, textContent: label });
  if (!answer.picture) return show(answer);
  if (!answer.picture.elements.length) return tell("The page shows nothing to pick.", true);
  page = answer.picture;
  Object.assign(picture.firstElementChild, { src: page.source });
  await picture.firstElementChild.decode();
  frame(byId("hovered"));
  choose(0);
  picker.showModal();
  picture.focus({ preventScroll: true });
});
picture.addEventListener("pointermove", (event) => frame(byId("hovered"), smallestAt(event)));
picture.addEventListener("click", (event) => choose(smallestAt(event)));
picture.addEventListener("keydown", (event) => {
  const { elements } = page, { parent } = elements[chosen];
  const moves = {
    ArrowUp: () => parent,
    ArrowDown: () => elements.findIndex((other) => other.parent === chosen),
    ArrowLeft: () => elements.findLastIndex((other, i) => i < chosen && other.parent === parent),
    ArrowRight: () => elements.findIndex((other, i) => i > chosen && other.parent === parent),
  };
  if (event.key !== "Enter" && !moves[event.key]) return;
  event.preventDefault();
  if (event.key === "Enter") return take("select");
  choose(moves[event.key]());
  byId("chosen").scrollIntoView({ block: "nearest", inline: "nearest" });
});
byId("wider").addEventListener("click", () => choose(page.elements[chosen].parent));
byId("picker-close").addEventListener("click", () => picker.close());
picker.addEventListener("close", () => preview("needed"));
for (const button of picker.querySelectorAll("[data-into]")) {
  button.addEventListener("click", () => take(button.dataset.into));
}
