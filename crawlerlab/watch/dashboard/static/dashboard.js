"use strict";

const byId = (id) => document.getElementById(id);
const boxes = () => [...document.querySelectorAll("input[name=watch]")];
const ticked = () => boxes().filter((box) => box.checked);

// A position in the list may soon be another watch's, so a reload must use the lasting address.
const canonical = document.querySelector("link[rel=canonical]");
if (canonical) history.replaceState(null, "", canonical.href);

// Loading a page changes nothing, since any site can have a browser do that.
const markRead = byId("mark-read");
if (markRead) {
  fetch(markRead.action, { method: "POST", body: new FormData(markRead), keepalive: true })
    .then(refresh, () => {});
}

// Another site can open a page of ours, with a control in focus, under a key that is being held.
addEventListener("keydown", (event) => {
  const submits = event.key === "Enter" ? "input, button" : event.key === " " && "button";
  if (event.repeat && submits && event.target.matches(submits)) event.preventDefault();
}, true);

let sentAt = -Infinity;
addEventListener("pageshow", () => { sentAt = -Infinity; });
document.addEventListener("submit", (event) => {
  const { target: form, submitter, timeStamp } = event;
  const isDeletion = form.id === "many" && submitter.value === "delete";
  const question = isDeletion ? deletionQuestion(form) : form.dataset.confirm;
  const isDoubleClick = timeStamp - sentAt < 2000;
  if (isDoubleClick || (question && !confirm(question))) return event.preventDefault();
  sentAt = performance.now();
  if (submitter?.id) sessionStorage.setItem("pressed", submitter.id);
});
byId(sessionStorage.getItem("pressed"))?.focus();
sessionStorage.removeItem("pressed");

function deletionQuestion(form) {
  const names = ticked().map((box) => `“${box.dataset.name}”`);
  const more = names.length > 10 ? ` and ${names.length - 10} more` : "";
  const all = form.elements.all?.checked && `all ${form.elements.all.value} watches that match`;
  return `Delete ${all || names.slice(0, 10).join(", ") + more}? The changes stay in the log.`;
}

document.addEventListener("change", ({ target }) => {
  if (!byId("many")) return;
  const all = byId("many").elements.all;
  if (target.id === "tick-all" || (target === all && all.checked)) {
    for (const box of boxes()) box.checked = target.checked;
  }
  const count = ticked().length, isWhole = count === boxes().length;
  Object.assign(byId("tick-all"), { checked: isWhole, indeterminate: count > 0 && !isWhole });
  if (all && !isWhole) all.checked = false;
  byId("ticked").value = all?.checked ? all.value : count;
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = { "/": byId("search"), a: byId("many")?.elements.tags }[event.key];
  if (target?.checkVisibility()) {
    event.preventDefault();
    target.focus();
  }
});

function prepareBookmarklet() {
  const link = byId("bookmarklet");
  if (!link) return;
  const query = "new URLSearchParams({url:location.href,name:document.title})";
  link.href = `javascript:void open(${JSON.stringify(`${link.href}?`)}+${query},"_blank","noopener")`;
}
prepareBookmarklet();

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

// A list follows the sweeps without a reload, except while the user is choosing or typing in it.
function isInUse() {
  const fields = [...byId("content").querySelectorAll("input:not([type=hidden]), option")];
  return performance.now() - sentAt < 10000 || fields.some((field) =>
    field.matches("option") ? field.parentElement.matches(":focus")
      : field.matches("[type=checkbox], [type=radio]") ? field.checked !== field.defaultChecked
        : field.value !== field.defaultValue);
}

async function refresh() {
  const answer = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (isInUse()) return;
  if (!answer.ok) return location.reload();
  const identify = (element) =>
    [element.id, element.form?.getAttribute("action"), element.href, element.value, element.tagName].join();
  const focused = identify(document.activeElement);
  for (const region of document.querySelectorAll("[data-live]")) {
    region.replaceWith(fresh.getElementById(region.id));
  }
  prepareBookmarklet();
  if (document.activeElement === document.body) {
    const controls = [...document.querySelectorAll("a, button, input")];
    controls.find((control) => identify(control) === focused)?.focus({ preventScroll: true });
  }
}

async function follow() {
  const stopped = byId("stopped").content.firstElementChild;
  for (let failures = 0; ;) {
    await new Promise((resume) => setTimeout(resume, 1500));
    if (document.hidden) continue;
    try {
      const answer = await fetch("/state", { signal: AbortSignal.timeout(15000) });
      if (answer.status === 401 && !isInUse()) return location.reload();
      const { state } = await answer.json();
      failures = 0;
      stopped.remove();
      if (state !== byId("content").dataset.state && !isInUse()) await refresh();
    } catch {
      if (++failures === 2) byId("main").prepend(stopped);
    }
  }
}
if (byId("content")?.dataset.state) follow();
