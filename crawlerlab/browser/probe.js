// Runs in every document before its own scripts. The crawler calls it through window[KEY].
// `extensions` are the scripts of `events=all`. Each takes our parts, and what those before it gave.
(KEY, extensions) => {
  const { Promise, MutationObserver } = window; // before the page can replace them
  const now = performance.now.bind(performance);
  const after = setTimeout.bind(window);
  const nextFrame = requestAnimationFrame.bind(window);
  const sleep = milliseconds => new Promise(done => after(done, milliseconds));
  const TICK_MILLISECONDS = 20;

  // Knowing the page's timers, we need not sit out the whole wait on a page that has none.
  const timers = new Map();
  let restless = false;
  let frozen = false;
  let parsed = false; // `document.open()` makes it "loading" again, perhaps for ever
  addEventListener("DOMContentLoaded", () => (parsed = true), true);
  const tap = (name, note) => {
    const pass = (result, given) => (note(result, given), result);
    window[name] = new Proxy(window[name], {
      apply: (original, self, given) => pass(Reflect.apply(original, self, given), given),
      construct: (original, given, type) => pass(Reflect.construct(original, given, type), given),
    });
  };
  const track =
    repeats =>
    (id, [callback, delay, ...values]) => {
      if (frozen) return clearTimeout(id);
      const call = extensions.length ? { callback, values, delay: +delay || 0 } : {};
      timers.set(id, { due: now() + (+delay || 0), repeats, ...call });
    };
  tap("setTimeout", track(false));
  tap("setInterval", track(true));
  for (const name of ["clearTimeout", "clearInterval"]) tap(name, (_, [id]) => timers.delete(id));
  for (const name of ["Worker", "SharedWorker"])
    if (name in window) tap(name, () => (restless = true));
  const streams = new Set();
  for (const name of ["WebSocket", "EventSource"])
    tap(name, stream => ((restless = true), streams.add(stream)));
  const workers = window.ServiceWorkerContainer?.prototype;
  if (workers)
    workers.register = new Proxy(workers.register, {
      apply: (original, self, given) => ((restless = true), Reflect.apply(original, self, given)),
    });

  // A page and its frames of the same origin keep one record, so that the page can read them all.
  let shared = { roots: new WeakMap() };
  try {
    shared = parent[KEY]?.shared ?? shared;
  } catch {}
  function noteRoot(root) {
    shared.roots.set(root.host, root);
    shared.hasRoots = true;
    return root;
  }
  Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, {
    apply: (original, self, given) => noteRoot(Reflect.apply(original, self, given)),
  });
  // A document has a `host` too, if one of its forms has that name.
  const shadowHost = root => (root.nodeType === Node.DOCUMENT_FRAGMENT_NODE ? root.host : null);
  const parentOf = element => element.parentElement ?? shadowHost(element.getRootNode());
  const isFrame = element => element.localName === "iframe" || element.localName === "frame";

  /** Returns an element's shadow root, open or closed, or its document if it is a readable frame. */
  const innerRoot = element =>
    isFrame(element) ? element.contentDocument : (shared.roots.get(element) ?? element.shadowRoot);

  /** Lists the kind, reference, URL, text and `rel` of each link in the page's frames. */
  function framedLinks(root, isFramed = false) {
    const found = [];
    for (const element of root.querySelectorAll(shared.hasRoots ? "*" : "a, area, iframe, frame")) {
      const [kind, inner] = [element.localName, innerRoot(element)];
      const address = isFrame(element) ? (inner?.URL ?? (isFramed ? element.src : "")) : "";
      const hasAddress = /^https?:/.test(address) && address !== element.ownerDocument.URL;
      const href = isFramed && /^(a|area)$/.test(kind) ? element.getAttribute("href") : null;
      const reference = hasAddress ? address : href;
      const url = reference !== null && URL.parse(reference, element.baseURI)?.href;
      if (url) {
        const more = [element.textContent.slice(0, 1000), element.getAttribute("rel") ?? ""];
        found.push([kind, reference, url, ...more].map(text => text.toWellFormed()));
      }
      // A frame with an address is a page of its own, but an action may change it here alone.
      if (inner && (!hasAddress || extensions.length))
        for (const link of framedLinks(inner, isFramed || isFrame(element))) found.push(link);
    }
    return found;
  }

  /** Tells a page that was loaded at a route what a click on a link to the route would have. */
  function announceRoute(listenersOf) {
    const { hashchange, popstate } = listenersOf(window);
    if (!hashchange && !popstate) return false;
    dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
    const oldURL = location.href.split("#")[0];
    dispatchEvent(new HashChangeEvent("hashchange", { oldURL, newURL: location.href }));
    return true;
  }

  // Until the first step, what lies behind this document in the tab is another visit's.
  let acted = false;
  for (const name of ["back", "go"])
    History.prototype[name] = new Proxy(History.prototype[name], {
      apply(original, self, given) {
        if (acted || (name === "go" && !(given[0] < 0))) Reflect.apply(original, self, given);
      },
    });

  function busyUntil(deadline) {
    const animated = document.getAnimations().some(each => each.playState === "running");
    let until = restless || animated || window.length ? deadline : 0;
    for (const { due, repeats } of timers.values())
      if (due <= deadline) until = Math.max(until, repeats ? deadline : due);
    return until;
  }

  let changedAt = -Infinity;

  /** Whether the DOM has changed of late, and a timer or an animation frame is about to go on. */
  function isChanging(wait) {
    const age = now() - changedAt;
    const isDue = ({ due, repeats }) => (repeats || due > now()) && due < now() + wait;
    const ticking = [...timers.values()].some(isDue);
    return age < TICK_MILLISECONDS || (ticking && age < wait / 2);
  }

  /** Waits until nothing changes any more, and says how long it took and if it got there. */
  async function settle(allowance, wait) {
    while (!parsed && document.readyState === "loading") await sleep(5);
    const start = now();
    let changed = false;
    const observer = new MutationObserver(() => ([changed, changedAt] = [true, now()]));
    observer.observe(document, { subtree: true, childList: true, characterData: true });
    let since;
    do {
      [since, changed] = [now(), false];
      const pause = Math.max(TICK_MILLISECONDS, busyUntil(start + allowance) - since + 1);
      await Promise.all([sleep(pause), Promise.race([new Promise(nextFrame), sleep(1000)])]);
    } while (now() < start + allowance && (changed || busyUntil(start + allowance) > since));
    observer.disconnect();
    // A deferred script may have arrived, and not yet have run.
    const deferring = !parsed && document.readyState === "interactive";
    return { milliseconds: now() - start, changing: isChanging(wait), deferring };
  }

  function markup() {
    // With scripts on, these hold only text, but a parser without scripts would find elements.
    for (const element of document.querySelectorAll("noscript")) element.textContent = "";
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    return (doctype + (document.documentElement?.outerHTML ?? "")).toWellFormed();
  }

  /** The markup of every shadow root, which `outerHTML` leaves out. */
  function shadowMarkup() {
    const roots = [document];
    for (const root of roots)
      for (const element of root.querySelectorAll("*"))
        if (!isFrame(element) && innerRoot(element)) roots.push(innerRoot(element));
    return roots.slice(1).map(root => root.innerHTML).join("").toWellFormed();
  }

  function names(fragment) {
    try {
      fragment = decodeURIComponent(fragment);
    } catch {}
    const found = document.getElementById(fragment) ?? document.getElementsByName(fragment)[0];
    return fragment === "top" || Boolean(found);
  }

  /** The address, with its fragment only if that is a route and not a place on the page. */
  function address() {
    return names(location.hash.slice(1)) ? location.href.split("#")[0] : location.href;
  }

  function selectorOf(element) {
    const steps = [];
    const root = element.getRootNode();
    for (; element && element !== root.documentElement; element = element.parentElement) {
      const id = element.getAttribute("id") ?? "";
      // An id with digits is often made up anew on every load.
      if (/^[a-z][a-z_-]*$/i.test(id) && root.getElementById(id) === element)
        return [`#${id}`, ...steps].join(">");
      let position = 1;
      for (let other = element; (other = other.previousElementSibling);)
        position += other.localName === element.localName;
      steps.unshift(`${CSS.escape(element.localName)}:nth-of-type(${position})`);
    }
    return [shadowHost(root) ? ":host" : "html", ...steps].join(">");
  }

  function tagPath(element) {
    const tags = [];
    for (; element; element = element.parentElement) tags.unshift(element.localName);
    return tags.join("/");
  }

  const PRESSES = ["pointerdown", "mousedown", "pointerup", "mouseup", "click"];
  const BUTTONS = "button, input[type=button], [role=button], [role=tab], [role=menuitem]";
  // A form's controls shadow its own methods by their names.
  const matches = (element, selector) => Element.prototype.matches.call(element, selector);
  const looksClickable = element => getComputedStyle(element).cursor === "pointer";

  function offersClick(element, events) {
    if (matches(element, "html, body, form, :disabled")) return false;
    if (element.form && ["submit", "image", "reset"].includes(element.type)) return false;
    const listens = PRESSES.some(event => events.includes(event));
    if (element.matches("a[href], area[href]")) {
      const href = element.getAttribute("href").trim();
      if (/^javascript:|^#[!/]?$|^$/i.test(href)) return true;
      return /^#[^!/]/.test(href) && (listens || !names(href.slice(1)));
    }
    if (listens || element.matches(BUTTONS)) return true;
    // A listener on an ancestor leaves only the cursor as a sign.
    const native = element.closest("a[href], label, input, select, summary");
    return !native && looksClickable(element) && !looksClickable(parentOf(element));
  }

  function survey(listenersOf, limit, findsClicks) {
    const listeners = [];
    const clicks = [];
    for (const element of document.querySelectorAll("*")) {
      const events = Object.keys(listenersOf(element));
      if (matches(element, BUTTONS) && !events.includes("click")) events.push("click");
      if (listeners.length < 10 * limit)
        for (const event of events) listeners.push([event, element.localName, tagPath(element)]);
      if (!findsClicks || clicks.length === limit) continue;
      if (!element.checkVisibility({ visibilityProperty: true })) continue;
      if (!offersClick(element, events)) continue;
      const labels = ["aria-label", "title", "value", "alt"].map(name =>
        element.getAttribute(name),
      );
      const icon = element.querySelector("img[alt]")?.alt;
      const text = [element.textContent.trim(), ...labels, icon].find(Boolean) ?? "";
      clicks.push([selectorOf(element), text.slice(0, 1000).toWellFormed()]);
    }
    return { listeners, clicks };
  }

  /** Returns what the page has become, and stops its timers for good. */
  function snapshot(listenersOf, limit, forms) {
    const controls = value.controls?.(limit, forms);
    frozen = true;
    for (const id of [...timers.keys()]) clearTimeout(id);
    const surveyed = limit ? survey(listenersOf, limit, !controls) : {};
    return {
      address: address(),
      html: markup(),
      shadows: shadowMarkup(),
      links: window.length || shared.hasRoots ? framedLinks(document) : [],
      controls,
      ...surveyed,
    };
  }

  let saved = null;
  const writtenCookies = new Set();
  const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  Object.defineProperty(Document.prototype, "cookie", {
    set(text) {
      if (saved) writtenCookies.add(`${text}`);
      cookie.set.call(this, text);
    },
  });

  function saveStorage() {
    try {
      saved ??= {
        stores: [localStorage, sessionStorage].map(each => [each, Object.entries(each)]),
        cookies: cookie.get.call(document).split("; "),
      };
    } catch {} // a sandboxed document has none
  }

  /** Takes back what scripts have stored since the first step, so that the path can be repeated. */
  function restoreStorage() {
    for (const [storage, items] of saved?.stores ?? []) {
      storage.clear();
      for (const [name, value] of items) storage.setItem(name, value);
    }
    for (const text of writtenCookies) {
      const [pair, ...attributes] = text.split(";");
      const start = `${pair.split("=")[0].trim()}=`;
      const before = saved.cookies.find(each => each.startsWith(start));
      const place = attributes.filter(each => !/^\s*(expires|max-age)\s*=/i.test(each));
      cookie.set.call(document, [before ?? `${start};max-age=0`, ...place].join(";"));
    }
  }

  function press(element) {
    if (!element) return false;
    acted = true;
    const { left, top } = element.getBoundingClientRect(); // an image button sends the place
    const place = { clientX: Math.ceil(left) + 1, clientY: Math.ceil(top) + 1 };
    for (const type of PRESSES) {
      const Kind = type.startsWith("mouse") ? MouseEvent : PointerEvent;
      const details = { bubbles: true, cancelable: true, view: window, ...place };
      element.dispatchEvent(new Kind(type, details));
    }
    return true;
  }

  function click(selector) {
    saveStorage();
    return press(document.querySelector(selector));
  }

  /** Scrolls the document, or else the largest part of it that scrolls. Returns whether it moved. */
  function scroll(screens) {
    const overflows = each => each.scrollHeight > each.clientHeight + 1;
    const scrolls = each => overflows(each) && /auto|scroll/.test(getComputedStyle(each).overflowY);
    const area = each => each.clientWidth * each.clientHeight;
    const root = document.scrollingElement;
    const parts =
      root && overflows(root) ? [root] : [...document.querySelectorAll("*")].filter(scrolls);
    const [part] = parts.sort((a, b) => area(b) - area(a));
    const before = part?.scrollTop;
    part?.scrollBy({ top: screens * part.clientHeight, behavior: "instant" });
    return part?.scrollTop !== before;
  }

  const CONTROLS = "input, select, textarea, button";
  const TICKED = ["checkbox", "radio"];

  function enter(control, value) {
    if (TICKED.includes(control.type)) return control.checked || control.click();
    // Through the prototype, or a framework that watches the property would miss the change.
    if (control.type === "file") {
      const [name, type, base64] = value;
      const transfer = new DataTransfer();
      const bytes = Uint8Array.from(atob(base64), character => character.charCodeAt(0));
      transfer.items.add(new File([bytes], name, { type }));
      control.files = transfer.files;
    } else if (control.multiple && control.options)
      for (const option of control.options) option.selected ||= option.value === value;
    else Reflect.set(Object.getPrototypeOf(control), "value", value, control);
    for (const type of ["input", "change"])
      control.dispatchEvent(new Event(type, { bubbles: true }));
  }

  function send(form, button) {
    if (!form) return press(button);
    form.noValidate = true; // the server's answer to a poor value is worth seeing too
    form.setAttribute("target", "_self"); // without one, `<base target>` would apply
    button?.removeAttribute("formtarget");
    if (button) return press(button);
    HTMLFormElement.prototype.requestSubmit.call(form);
    return true;
  }

  /** Forms, controls and the button are given by their positions in the document. */
  async function submit(form, values, button) {
    saveStorage();
    const controls = document.querySelectorAll(CONTROLS);
    // A script can nest forms, which markup cannot, so a control knows better than the position.
    const control = controls[button ?? values[0]?.[0]];
    form = control?.form ?? document.querySelectorAll("form:not(form form)")[form];
    if (!form || !values.every(([position]) => controls[position])) return false;
    for (const [position, value] of values) enter(controls[position], value);
    await sleep(0);
    // Filling it in may have enabled its button.
    const submits = each => each.form === form && each.type === "submit" && !each.disabled;
    return send(form, controls[button] ?? [...controls].find(submits));
  }

  /** Fields are given by their names or ids. */
  async function logIn(fields, buttonSelector) {
    // By owner, since a form between a table's rows does not contain its controls.
    const controlsOf = form =>
      [...document.querySelectorAll(CONTROLS)].filter(each => !form || each.form === form);
    const find = (form, [name, value]) => {
      const named = controlsOf(form).filter(each => each.name === name);
      const chosen = named.find(each => TICKED.includes(each.type) && each.value === value);
      return chosen ?? named[0] ?? controlsOf(form).find(each => each.id === name);
    };
    const forms = [...document.querySelectorAll("form"), null];
    const form = forms.find(each => fields.every(field => find(each, field)));
    if (form === undefined) return false;
    for (const field of fields) enter(find(form, field), field[1]);
    await sleep(0);
    const usual = form
      ? "[type=submit], [type=image], button:not([type])"
      : "button, [type=submit]";
    const button = buttonSelector
      ? document.querySelector(buttonSelector)
      : controlsOf(form).find(each => each.matches(usual));
    return send(form, button);
  }

  const value = { settle, markup, address, snapshot, restoreStorage, click, scroll, submit, logIn };
  Object.assign(value, { shared, noteRoot, announceRoute });
  const beginStep = () => ((acted = true), saveStorage());
  const reading = { innerRoot, shadowHost, parentOf, matches, selectorOf, offersClick };
  const parts = [
    { KEY, shared, timers, streams, now, sleep, settle, enter, beginStep, ...reading },
  ];
  for (const extend of extensions) parts.push(extend(...parts));
  Object.assign(value, ...parts.slice(1));
  Object.defineProperty(window, KEY, { value });
}
