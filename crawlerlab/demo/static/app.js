// Draws the state that the address or the last click names. STATES is written above this script.
const app = document.getElementById("app");

function control(state) {
  const tag = { anchor: "a", div: "div", onclick: "span", button: "button" }[state.control];
  const element = document.createElement(tag);
  element.id = `open-${state.name}`;
  element.textContent = `Open ${state.name}`;
  if (state.control === "anchor") element.href = state.route;
  else if (state.control === "onclick") element.setAttribute("onclick", `go("${state.name}")`);
  else element.addEventListener("click", () => go(state.name));
  return element;
}

function show(state) {
  document.title = state.title;
  app.dataset.state = state.name;
  app.innerHTML = `<nav><a href="/app/">Planner</a></nav>
    <main><h1>${state.title}</h1>${state.markup}</main>`;
  app.firstChild.append(...STATES.filter(next => next.parent === state.name).map(control));
}

function go(name) {
  const state = STATES.find(candidate => candidate.name === name);
  if (state.route) history.pushState(null, "", state.route);
  show(state);
}

function showAddress() {
  show(STATES.find(state => state.route === location.pathname + location.hash) || STATES[0]);
}

addEventListener("popstate", showAddress);
showAddress();
