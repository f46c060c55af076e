// The banners of the consent study's sites. Each fills `box`, and calls `answer` with the choice.

function plain(box, answer) {
  box.innerHTML = `<p>We use cookies to count visits and to show advertising.</p>
    <button value="accept">Accept all</button> <button value="reject">Reject all</button>`;
  box.onclick = event => event.target.value && answer(event.target.value);
}

function acceptOnly(box, answer) {
  box.innerHTML = `<p>Cookies keep this site free.</p> <button>Accept and continue</button>`;
  box.querySelector("button").onclick = () => answer("accept");
}

function framed(box, answer) {
  const origin = `http://dialogs.localhost:${location.port}`;
  box.innerHTML = `<iframe src="${origin}/" style="width: 100%; border: 0"></iframe>`;
  addEventListener("message", event => event.origin === origin && answer(event.data));
}

// It sits in a shadow root, and can be rejected only in its settings.
function layered(box, answer) {
  const root = box.attachShadow({ mode: "open" });
  root.innerHTML = `<p>Wir verwenden Cookies für Statistik und Werbung.</p>
    <button id="all">Alle akzeptieren</button> <button id="more">Einstellungen</button>
    <p hidden><label><input type="checkbox" checked> Statistik und Werbung</label>
    <button id="save">Auswahl speichern</button></p>`;
  const find = selector => root.querySelector(selector);
  find("#all").onclick = () => answer("accept");
  find("#more").onclick = () => (find("[hidden]").hidden = false);
  find("#save").onclick = () => answer(find("input").checked ? "accept" : "reject");
}

function askOnce(banner, thirdParties) {
  function apply(choice) {
    for (const name of choice === "accept" ? thirdParties : []) {
      const src = `http://${name}.localhost:${location.port}/tag.js`;
      document.head.append(Object.assign(document.createElement("script"), { src }));
    }
  }
  const stored = document.cookie.match(/consent=(\w+)/)?.[1];
  if (stored) return apply(stored);
  const box = document.body.appendChild(document.createElement("div"));
  box.style = "position: fixed; inset: auto 0 0; padding: 1em 2em; background: #eee";
  banner(box, choice => {
    document.cookie = `consent=${choice}; max-age=15552000; path=/`;
    box.remove();
    apply(choice);
  });
}
