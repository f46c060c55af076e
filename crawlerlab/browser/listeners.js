// For `events=all`: finds out which events each element of a page is waiting for.
({ shared, innerRoot, shadowHost }) => {
  const MAX_SOURCE_LENGTH = 5000;
  const MAX_DELEGATES = 200;
  const TYPES =
    `click dblclick auxclick contextmenu mousedown mouseup pointerdown pointerup touchstart
    touchend mouseover mouseenter mousemove pointerover pointerenter pointermove mouseout mouseleave
    pointerout pointerleave focus focusin blur focusout keydown keyup keypress input change search
    toggle scroll scrollend wheel dragstart drop copy cut paste hashchange submit reset
    touchmove dragenter dragover select selectstart beforeinput`.split(/\s+/);

  // The browser's own list leaves out what the scripts of a frame have added.
  const added = (shared.listeners ??= new WeakMap());
  const watched = (shared.watched ??= new WeakSet());
  const tapMethod = (owner, name, note) => {
    owner[name] = new Proxy(owner[name], {
      apply(original, self, given) {
        const result = Reflect.apply(original, self, given);
        note(self ?? window, ...given);
        return result;
      },
    });
  };
  tapMethod(EventTarget.prototype, "addEventListener", (target, type, listener) => {
    if (!listener || !TYPES.includes(type)) return;
    const types = added.get(target) ?? added.set(target, new Map()).get(target);
    types.set(type, (types.get(type) ?? new Set()).add(listener));
  });
  tapMethod(EventTarget.prototype, "removeEventListener", (target, type, listener) =>
    added.get(target)?.get(type)?.delete(listener),
  );
  tapMethod(IntersectionObserver.prototype, "observe", (_, element) => watched.add(element));
  tapMethod(IntersectionObserver.prototype, "unobserve", (_, element) => watched.delete(element));

  const sourceOf = listener => {
    const code = listener.handleEvent ?? listener.value ?? listener; // Vue keeps it in `value`
    const text = typeof code === "function" ? Function.prototype.toString.call(code) : "";
    return text.slice(0, MAX_SOURCE_LENGTH);
  };
  const literalsIn = source => [...source.matchAll(/(["'`])(.{1,80}?)\1/g)].map(found => found[2]);

  function select(root, selector) {
    try {
      return [...root.querySelectorAll(selector)];
    } catch {
      return []; // it only looked like a selector
    }
  }

  /** Lists a target's listeners, each as its type, its source and, for jQuery's, its selector. */
  function listenersAt(target) {
    const names = Object.keys(target);
    const found = [];
    // React listens for everything at its root, and keeps the real handlers on the elements.
    const isReactRoot = names.some(name => name.startsWith("_reactListening"));
    if (!isReactRoot)
      for (const [type, listeners] of added.get(target) ?? [])
        for (const listener of listeners) found.push([type, sourceOf(listener)]);
    for (const type of isReactRoot ? [] : TYPES)
      if (typeof target[`on${type}`] === "function")
        found.push([type, sourceOf(target[`on${type}`])]);
    let byJQuery = target.ownerDocument?.defaultView.jQuery?._data?.(target, "events");
    for (const name of names) {
      if (/^__react(Props|EventHandlers)\$/.test(name))
        for (const [property, handler] of Object.entries(target[name] ?? {})) {
          const type = /^on([A-Z]\w+?)(Capture)?$/.exec(property)?.[1].toLowerCase();
          if (type && handler)
            found.push([type.replace("doubleclick", "dblclick"), sourceOf(handler)]);
        }
      else if (/^jQuery\d+$/.test(name)) byJQuery ??= target[name]?.events;
      // Solid and Svelte delegate in the same way.
      else if (/^(\$\$|__)/.test(name) && TYPES.includes(name.slice(2)) && target[name])
        found.push([name.slice(2), sourceOf(target[name])]);
    }
    if (target === document) byJQuery ??= window.jQuery?._data?.(target, "events");
    if (!byJQuery) return found;
    const handlers = Object.values(byJQuery).flat();
    return [
      ...found.filter(([, source]) => !source.includes(".event.triggered")),
      ...handlers.map(each => [each.origType, sourceOf(each.handler), each.selector]),
    ];
  }

  /** Guesses from a listener's source which elements below `root` it looks out for. */
  function delegatesOf(root, source) {
    if (!/\b(target|srcElement|composedPath)\b/.test(source)) return [];
    const selectors = literalsIn(source).flatMap(text => {
      if (/^(a|a\[href\]|div|span|html|body|\*)$/i.test(text)) return [];
      return /^[\w-]+$/.test(text)
        ? [text, `#${text}`, `.${text}`, `[data-${text.replace(/^data-/, "")}]`]
        : [text];
    });
    for (const [, name] of source.matchAll(/\bdataset\.(\w+)/g))
      selectors.push(`[data-${name.replace(/[A-Z]/g, "-$&").toLowerCase()}]`);
    const found = selectors.flatMap(selector => select(root, selector));
    const isList = ["ul", "ol", "menu", "table", "tbody"].includes(root.localName);
    return found.length || !isList ? found : select(root, "li, td");
  }

  function* styleRules(holder) {
    try {
      for (const rule of holder.cssRules ?? []) {
        if (rule.selectorText) yield rule;
        yield* styleRules(rule.styleSheet ?? rule);
      }
    } catch {} // another origin's sheet cannot be read
  }

  const STATE = /:(hover|focus-within|focus|checked)(?![\w-])/;
  const TYPE_OF_STATE = { hover: "mouseover", checked: "change" };
  const REVEALING = /\b(display|visibility|opacity|max-height)\s*:/;
  const isHidden = element =>
    !element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) ||
    !element.offsetHeight;

  /** Yields each element that a style shows or loads something for, with the event that it takes. */
  function* styled(root) {
    for (const sheet of [...root.styleSheets, ...root.adoptedStyleSheets])
      for (const { selectorText, style } of styleRules(sheet)) {
        if (!STATE.test(selectorText)) continue;
        const loads = /url\("(?!data:)/.test(style.cssText);
        if (!loads && !REVEALING.test(style.cssText)) continue;
        for (const selector of selectorText.split(/,(?![^(]*\))/)) {
          const state = STATE.exec(selector);
          if (!state) continue;
          const hidden = select(root, selector.replace(STATE, "")).filter(isHidden);
          for (const element of select(root, selector.slice(0, state.index))) {
            const near = /[+~]/.test(selector.slice(state.index)) ? element.parentNode : element;
            if (loads || hidden.some(each => near.contains(each)))
              yield [element, TYPE_OF_STATE[state[1]] ?? "focus"];
          }
        }
      }
  }

  /**
   * Returns every element in document order, those in frames and shadow roots too, with the sources
   * of its listeners by type. Those of a whole document or window go to its body.
   */
  function survey() {
    const elements = new Map();
    const roots = [];
    const enter = root => {
      roots.push(root);
      for (const element of root.querySelectorAll("*")) {
        elements.set(element, new Map());
        const inner = innerRoot(element);
        if (inner) enter(inner);
      }
    };
    enter(document);
    const note = (element, type, source) => {
      const types = elements.get(element);
      types?.set(type, `${types.get(type) ?? ""}${source}\n`);
    };
    const hear = (target, scope, element) => {
      for (const [type, source, selector] of listenersAt(target)) {
        const delegates = selector ? select(scope, selector) : delegatesOf(scope, source);
        for (const each of [...new Set(delegates)].slice(0, MAX_DELEGATES))
          note(each, type, source);
        // A listener for keys often names the fields in which it does nothing.
        if (!selector && (!delegates.length || type.startsWith("key"))) note(element, type, source);
      }
    };
    for (const element of elements.keys())
      hear(element, element, element.localName === "html" ? element.ownerDocument.body : element);
    for (const root of roots) {
      const host = shadowHost(root);
      for (const target of host ? [root] : [root, root.defaultView])
        hear(target, root, host ?? root.body);
      for (const [element, type] of styled(root)) note(element, type, "");
    }
    return elements;
  }

  return { survey, literalsIn, isWatched: element => watched.has(element) };
}
