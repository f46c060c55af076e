// For `events=all`: lists the ways to act on a page, and names each so that it is known again.
(
  { KEY, selectorOf, offersClick, matches, parentOf, shadowHost },
  { survey, literalsIn, isWatched },
  acting,
) => {
  const MAX_OPTIONS = 50;
  const MAX_KEYS = 8;
  const PRESSES = ["click", "mousedown", "mouseup", "pointerdown", "pointerup"];
  const HOVERS = [
    "mouseover",
    "mouseenter",
    "mousemove",
    "pointerover",
    "pointerenter",
    "pointermove",
  ];
  const LEAVES = ["mouseout", "mouseleave", "pointerout", "pointerleave"];
  const KEYS = ["keydown", "keyup", "keypress"];
  const DOWNS = ["mousedown", "pointerdown", "touchstart"];
  const UPS = ["mouseup", "pointerup", "touchend"];
  const SCROLLS = ["scroll", "scrollend", "wheel"];
  const DROPS = ["dragenter", "dragover", "drop"];
  const OTHERS = "dblclick contextmenu auxclick copy cut paste select selectstart".split(" ");
  const PRESSED = "a[href], button, summary, [role=button], [role=tab], [role=menuitem]";
  const SUBMITS = "[type=submit], [type=image], button:not([type])";
  const STATES =
    /active|open|show|select|current|expand|collaps|check|focus|hover|hidden|visible|clos|state|^(is|has|ng)-|^(on|off|in)$/i;

  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);
  const isVisible = element =>
    Element.prototype.checkVisibility.call(element, { visibilityProperty: true });
  const isBody = element => element.localName === "body";
  const hostOf = root =>
    shadowHost(root) ?? (root === document ? null : root.defaultView.frameElement);
  const textOf = element => (isBody(element) ? "" : element.textContent.trim().slice(0, 1000));

  function pathTo(element) {
    const host = hostOf(element.getRootNode());
    return `${host ? `${pathTo(host)} >>> ` : ""}${selectorOf(element)}`;
  }

  function labelOf(element) {
    if (isBody(element)) return "";
    const isField = matches(element, `${acting.FIELDS}, select, [type=checkbox], [type=radio]`);
    const written = ["aria-label", "title", isField ? "placeholder" : "value", "alt", "name"];
    const labels = [
      isField ? element.labels?.[0]?.textContent.trim() : textOf(element),
      ...written.map(name => attribute(element, name)),
      element.querySelector("img[alt]")?.alt,
      element.closest("[aria-label]")?.ariaLabel,
      element.closest("[title]")?.title,
    ];
    return labels.find(Boolean) ?? "";
  }

  /** Returns the keys that a listener's source names, or else `any`. */
  function keysIn(source) {
    const codes = [...source.matchAll(/\b(?:keyCode|which)\s*[!=]==?\s*(\d+)|\bcase (\d+)/g)];
    const named = literalsIn(source).map(text =>
      text.replace(/^(Key|Digit)(?=.$)/, "").replace(/^ $/, "Space"),
    );
    const keys = [
      ...(/\b(key|code)\b/.test(source) ? named.filter(acting.isKey) : []),
      ...codes.map(found => acting.keyOfCode(+(found[1] ?? found[2]))).filter(Boolean),
    ];
    const held = ["ctrl", "alt", "shift"].filter(name =>
      new RegExp(
        `(?<![!\\w.]\\s*)\\w+\\.${name}Key\\s*(&&|\\|\\|\\s*\\w+\\.metaKey\\s*\\)\\s*&&)|&&\\s*\\(?\\w+\\.${name}Key`,
      ).test(source),
    );
    const pressed = [...new Set(keys)].slice(0, MAX_KEYS).map(key => [...held, key].join("+"));
    return pressed.length ? pressed : ["any"];
  }

  function scrollerOf(element) {
    while ((element = parentOf(element)) && !isBody(element)) if (acting.scrolls(element)) break;
    return element;
  }

  /** Returns the source of the nearest listener for one of the types, at an element or above it. */
  function heardAbove(element, page, types) {
    for (; element; element = parentOf(element))
      for (const type of types)
        if (page.elements.get(element).has(type)) return page.elements.get(element).get(type);
    return "";
  }

  /** Yields the events that may do something at an element, each with its detail if it has one. */
  function* eventsAt(element, page) {
    const types = page.elements.get(element);
    const hears = (...some) => some.flat().some(type => types.has(type));
    const source = (...some) =>
      some
        .flat()
        .map(type => types.get(type) ?? "")
        .join("");
    const isField = matches(element, acting.FIELDS) && !element.readOnly;
    const above = (...some) => heardAbove(element, page, some.flat());

    if (isField) {
      const entered = hears(KEYS, "search") || /Enter|\b13\b/.test(above(KEYS));
      if (entered) yield ["key", "Enter"];
      else if (
        hears("beforeinput", "input", "change", "blur", "focusout") ||
        (!element.form && above("input", "change"))
      )
        yield ["input"];
      if (hears(KEYS))
        for (const key of keysIn(source(KEYS)))
          if (!/^(any|Enter|.)$/.test(key)) yield ["key", key];
    } else if (element.localName === "select") {
      const options = above("change", "input") ? [...element.options].slice(0, MAX_OPTIONS) : [];
      const first = options.find(option => option.defaultSelected) ?? options[0];
      for (const option of options.filter(each => each !== first))
        if (!option.selected && !option.disabled) yield ["change", option.index, option.text];
    } else if (matches(element, "input[type=checkbox], input[type=radio]")) {
      if (
        (hears(PRESSES) || above("change", "input")) &&
        !(element.type === "radio" && element.checked)
      )
        yield ["click"];
    } else if (matches(element, "input[type=range], input[type=color], input[type=file]")) {
      if (hears("input", "change")) yield ["input"];
    } else if (matches(element, `form:not(:has(${SUBMITS}))`)) {
      if (sendsInPage(element, element, false, page)) yield ["submit"];
    } else if (matches(element, "details:not([open]) > summary")) {
      const details = element.parentElement;
      const waits = each =>
        page.elements.get(each).size ||
        isWatched(each) ||
        matches(each, "button, [loading=lazy]") ||
        each.localName.includes("-");
      if ([details, ...details.querySelectorAll("*")].some(waits)) yield ["toggle"];
    } else if (isClickable(element, hears(PRESSES), page))
      yield /\bisTrusted\b/.test(source(PRESSES)) ? ["click", "real"] : ["click"];
    else if (hears("touchstart", "touchend") && !isBody(element)) yield ["tap"];
    else if (hears("touchmove") && !isBody(element)) yield ["touchmove"];

    // On a button, a listener for Enter or Space only stands in for the click.
    if (!isField && hears(KEYS))
      for (const key of keysIn(source(KEYS)))
        if (!(hears("click") && /^(any|Enter|Space)$/.test(key))) yield ["key", key];
    if (hears(HOVERS)) yield ["hover"];
    if (hears(LEAVES) && !hears(DOWNS)) yield ["unhover"];
    for (const type of OTHERS) if (hears(type)) yield [type];
    if (hears(SCROLLS) ? hears("wheel") || acting.scrolls(element) : page.scrollers.has(element))
      yield ["scroll"];
    if (isBody(element)) {
      const { pendingTimers, isListening } = element.ownerDocument.defaultView[KEY] ?? {};
      const timers = pendingTimers?.().map(timer => `${timer.callback}`.slice(0, 200)) ?? [];
      if (timers.length) yield ["timer", "", "", [...new Set(timers)].sort().join()];
      if (isListening?.()) yield ["message"];
      return;
    }
    if (hears("focus", "focusin")) yield ["focus"];
    if (hears("blur", "focusout") && !isField) yield ["blur"];
    if (
      hears(DOWNS) &&
      (/setTimeout|setInterval/.test(source(DOWNS)) || (hears(UPS) && !hears("click")))
    )
      yield ["hold"];
    if (hears("dragstart") || (attribute(element, "draggable") === "true" && page.takesDrops))
      yield ["drag"];
    else if (hears(DROPS) && !page.hasDraggable) yield ["drop"];
  }

  /** Whether to send a form by an event, since its link of kind `form` would miss something. */
  function sendsInPage(form, button, listens, page) {
    const own = name => attribute(button, `form${name}`) ?? attribute(form, name) ?? "";
    const [method, action] = [own("method"), own("action").trim()];
    if (/dialog/i.test(method) || /^javascript:/i.test(action)) return true;
    const posts = /post/i.test(method);
    if (page.forms === "none" || (posts && page.forms === "get")) return false;
    // Only the page's own markup is read for forms.
    if (form.getRootNode() !== document) return true;
    // The link of a GET form with a target is a plain URL, so no script would see it being sent.
    const isPlainLink = !posts && (page.forms === "get" || !["", "#"].includes(action));
    return isPlainLink && Boolean(listens || heardAbove(form, page, ["submit"]));
  }

  function isClickable(element, listens, page) {
    if (isBody(element)) return listens && !page.hasDelegates;
    if (element.form && ["submit", "image"].includes(element.type))
      return sendsInPage(element.form, element, listens, page);
    if (element.form && element.type === "reset")
      return listens || Boolean(heardAbove(element, page, ["reset"]));
    if (matches(element, "a[href], area[href]")) {
      const href = attribute(element, "href").trim();
      if (parentOf(element)?.closest("button")) return false;
      if (listens || (page.hearsHash && /^#[^!/]/.test(href))) return true;
      if (page.routesLinks && element.origin === location.origin) return true;
    }
    return offersClick(element, listens ? ["click"] : []);
  }

  /** Leaves out the numbers and tokens that differ from one load to the next. */
  const steady = text => text.replace(/[\w-]{8,}/g, word => (/\d/.test(word) ? "" : word));
  const classesOf = element =>
    (attribute(element, "class") ?? "").split(/\s+/).filter(name => name && !STATES.test(name));
  const shapeOf = element => `${element.localName}.${classesOf(element)[0] ?? ""}`;

  /** Says where an element stands, in a way that survives when other things come and go. */
  function placeOf(element, own, places) {
    if (!element) return "";
    if (!own && places.has(element)) return places.get(element);
    const id = attribute(element, "id") ?? "";
    const above = parentOf(element) ?? hostOf(element.getRootNode());
    let place = /^[a-z][a-z_-]*$/i.test(id) ? `#${id}` : null;
    if (place && element.getRootNode() !== document)
      place = placeOf(hostOf(element.getRootNode()), false, places) + place;
    if (!place) {
      const likeness = own || shapeOf;
      const mine = likeness(element);
      let position = 0;
      for (let other = element; (other = other.previousElementSibling);)
        position += other.localName === element.localName && likeness(other) === mine;
      place = `${placeOf(above, false, places)}/${own ? element.localName : mine}:${position}`;
    }
    if (!own) places.set(element, place);
    return place;
  }

  function identify(element, event, code, places) {
    const wording = each => labelOf(each).slice(0, 100).replace(/\d+/g, "0");
    const data = [...element.attributes]
      .filter(({ name }) => /^(data-|href$)/.test(name) && !STATES.test(name))
      .map(({ value }) => value);
    const dialog = element.closest("dialog, [role=dialog], [role=tabpanel]");
    const heading = dialog?.querySelector("h1, h2, h3, h4, legend")?.textContent;
    const isHolder = event === "scroll" || (event !== "click" && element.childElementCount > 0);
    const label = isHolder ? "" : wording(element); // what it holds is what the event changes
    const key = [event, placeOf(element, wording, places), label, data, heading, code];
    const shapes = [element, parentOf(element)].map(
      each => each && [each.localName, classesOf(each)],
    );
    const family = [
      event,
      shapes,
      classesOf(element).length ? "" : label,
      code.replace(/\d+/g, ""),
    ];
    return [key, family].map(parts => steady(JSON.stringify(parts)));
  }

  /** Whether a click on `inner` does all that one on `outer` would, since it bubbles. */
  const wraps = (outer, inner) => !isBody(outer) && textOf(outer) === textOf(inner);

  /** Returns the event, detail, selector, label, key, family and switch of each action. */
  function controls(limit, forms) {
    const elements = survey();
    const all = [...elements.keys()];
    const listening = type => all.filter(each => elements.get(each).has(type));
    const offScreen = each => isVisible(each) && !acting.isInView(each);
    const awaited = all.filter(
      each => (isWatched(each) || matches(each, "iframe[loading=lazy]")) && offScreen(each),
    );
    const bodyCode = elements.get(document.body)?.get("click");
    const page = {
      elements,
      forms,
      scrollers: new Set(awaited.map(scrollerOf)),
      hearsHash: listening("hashchange").length > 0,
      routesLinks: /\bpushState\b/.test(bodyCode ?? ""),
      hasDraggable: all.some(
        each => attribute(each, "draggable") === "true" || elements.get(each).has("dragstart"),
      ),
      takesDrops: listening("drop").length > 0,
      hasDelegates: /\b(target|srcElement|composedPath)\b/.test(bodyCode ?? ""),
    };
    const found = new Map();
    let count = 0;
    for (const element of all) {
      if (count >= 2 * limit) break;
      const shows =
        isVisible(element.localName === "area" ? (parentOf(element) ?? element) : element) ||
        (matches(element, "input") && [...(element.labels ?? [])].some(isVisible));
      if (!shows || matches(element, "html, option, :disabled")) continue;
      const events = [...eventsAt(element, page)].filter(([event]) => {
        if (event !== "click") return true;
        // Inside a button, what has no listener of its own is a part of that button.
        if (
          !elements.get(element).size &&
          parentOf(element)?.closest(PRESSED) &&
          !matches(element, PRESSED)
        )
          return false;
        for (let outer = parentOf(element); outer && wraps(outer, element); outer = parentOf(outer))
          if (found.has(outer))
            found.set(
              outer,
              found.get(outer).filter(([other]) => other !== "click"),
            );
        return true;
      });
      if (events.length) found.set(element, events);
      count += events.length;
    }
    const places = new Map();
    const actions = [...found].flatMap(([element, events]) =>
      events.map(event => [element, ...event]),
    );
    return actions
      .slice(0, limit)
      .map(([element, event, detail = "", label, own]) => {
        const code =
          own ??
          [...elements.get(element).values()]
            .map(text => text.slice(0, 300))
            .sort()
            .join();
        const names = identify(element, event, code, places);
        const isOn = matches(element, "[aria-selected=true], [aria-expanded=true]");
        const isSwitched = event === "click" && (isOn || acting.hasToggled(element));
        const texts = [event, `${detail}`, pathTo(element), label || labelOf(element), ...names];
        return [...texts.map(text => text.toWellFormed()), isSwitched];
      });
  }

  return { controls };
}
