// For `events=all`: fires an event at an element, after filling in the fields that go with it.
(
  { KEY, innerRoot, matches, timers, streams, now, sleep, settle, enter, beginStep },
  { survey },
) => {
  const HOLD_MILLISECONDS = 1100;
  const LISTEN_MILLISECONDS = 5000;
  const LATEST_TIMER_MILLISECONDS = 100_000; // a later one ends a session
  const MAX_TIMER_CALLS = 50;
  const MAX_INTERVAL_CALLS = 12;
  const MAX_SCREENS = 30;
  const MAX_FIELDS = 100;
  const LEVELS_TO_FIELDS = 5;
  const UNTYPED = "hidden checkbox radio button submit reset image file range color".split(" ");
  const FIELDS = `input:not(${UNTYPED.map(type => `[type=${type}]`)}), textarea, [contenteditable]:not([contenteditable=false])`;
  const AGREES = /required|agree|accept|consent|terms/i;
  const GRAVE = /delet|remov|destroy|eras|discard|reset|(log|sign).?(out|off)/i;
  const CODES = {
    Backspace: 8,
    Tab: 9,
    Enter: 13,
    Escape: 27,
    Space: 32,
    PageUp: 33,
    PageDown: 34,
    End: 35,
    Home: 36,
    ArrowLeft: 37,
    ArrowUp: 38,
    ArrowRight: 39,
    ArrowDown: 40,
    Insert: 45,
    Delete: 46,
    ...Object.fromEntries(Array.from({ length: 12 }, (_, n) => [`F${n + 1}`, 112 + n])),
  };
  const isKey = name => Object.hasOwn(CODES, name) || /^[\w/?]$/.test(name);
  const keyOfCode = code =>
    Object.keys(CODES).find(name => CODES[name] === code) ??
    String.fromCharCode(code)
      .toLowerCase()
      .match(/[a-z\d]/)?.[0];

  const viewOf = element => element.ownerDocument.defaultView;
  const isVisible = element => element.checkVisibility({ visibilityProperty: true });

  /** ` >>> ` leads from an element into its shadow root or its frame's document. */
  function find(path) {
    let element = null;
    for (const selector of path.split(" >>> ")) {
      element = (element ? innerRoot(element) : document)?.querySelector(selector);
      if (!element) return null;
    }
    return element;
  }

  function kindOf(type) {
    if (/^pointer|^(aux)?click|^contextmenu/.test(type)) return "PointerEvent";
    if (/^mouse|^dblclick/.test(type)) return "MouseEvent";
    const kinds = {
      key: "Keyboard",
      touch: "Touch",
      wheel: "Wheel",
      dr: "Drag",
      focus: "Focus",
      blur: "Focus",
    };
    return `${Object.entries(kinds).find(([start]) => type.startsWith(start))?.[1] ?? ""}Event`;
  }

  function send(element, types, more = {}) {
    const view = viewOf(element);
    const { x, y, width, height } = element.getBoundingClientRect();
    const place = { clientX: x + width / 2, clientY: y + height / 2 };
    for (const type of types.split(" ")) {
      const bubbles = !/enter$|leave$|^focus$|^blur$/.test(type);
      const details = { bubbles, cancelable: true, composed: true, view, ...place, ...more };
      if (type.startsWith("touch")) {
        details.changedTouches = [new view.Touch({ identifier: 1, target: element, ...place })];
        details.touches = details.targetTouches = type === "touchend" ? [] : details.changedTouches;
      }
      const pointer = { pointerId: 1, pointerType: "mouse", isPrimary: true };
      element.dispatchEvent(new view[kindOf(type)](type, { ...pointer, ...details }));
    }
  }

  function press(element, more) {
    send(element, "pointerdown mousedown", { buttons: 1, ...more });
    send(element, "pointerup mouseup click", { detail: 1, ...more });
  }

  function pressKey(element, combination) {
    const held = combination.split("+");
    const name = held.pop();
    const key = name === "Space" ? " " : name;
    const keyCode = CODES[name] ?? name.toUpperCase().charCodeAt(0);
    const code = name in CODES ? name : `${/\d/.test(name) ? "Digit" : "Key"}${name.toUpperCase()}`;
    const modifiers = Object.fromEntries(held.map(each => [`${each}Key`, true]));
    const details = { key, code, keyCode, which: keyCode, ...modifiers };
    send(element, "keydown", details);
    const charCode = name === "Enter" ? 13 : key.length === 1 && key.charCodeAt(0);
    if (charCode)
      send(element, "keypress", { ...details, charCode, keyCode: charCode, which: charCode });
    send(element, "keyup", details);
  }

  const hasFocus = element => element.getRootNode().activeElement === element;

  function focus(element) {
    element.focus({ preventScroll: true });
    if (!hasFocus(element)) send(element, "focus focusin");
  }

  const blur = element => (hasFocus(element) ? element.blur() : send(element, "blur focusout"));

  function type(field, value) {
    // Any other `select` may be a menu that leaves the page when it is told of a change.
    if (field.options && !isRequired(field)) return void (field.value = value);
    focus(field);
    if (matches(field, "input, textarea, select")) return enter(field, value);
    field.textContent = value;
    send(field, "input");
  }

  const isRequired = field =>
    field.required || /required/.test(field.className + field.closest("tr, label")?.innerHTML);
  const awaitsValue = field =>
    field.type === "checkbox"
      ? !field.checked && AGREES.test(field.outerHTML + field.labels[0]?.textContent)
      : !(field.value ?? field.textContent.trim());

  /** Returns the empty fields that go with an element: the nearest, and all that no other button has. */
  function fieldsFor(event, element) {
    const isField = matches(element, `${FIELDS}, [type=range], [type=color]`);
    if (event === "input") return [element];
    const isSwitch = matches(element, "body, input[type=checkbox], input[type=radio], [role=tab]");
    if (!{ key: isField, click: !isSwitch, submit: true }[event]) return [];
    const form = event === "submit" ? element : element.form;
    const buttonsIn = group =>
      group.querySelectorAll("button, [type=button], [type=submit]").length;
    const fillable = `${FIELDS}, select, input[type=file], input[type=checkbox]`;
    const fieldsIn = group => [...group.querySelectorAll(fillable)].filter(isVisible);
    let group = form;
    for (let level = 0, above = element; !form && level < LEVELS_TO_FIELDS; level++) {
      above = above.parentNode;
      if (!above || (group && buttonsIn(above) > buttonsIn(group))) break;
      if (fieldsIn(above).some(each => !each.form)) group = above;
    }
    const fields = group ? fieldsIn(group).filter(each => each.form == form) : [];
    const isOpen = each =>
      !each.readOnly && !matches(each, ":disabled") && awaitsValue(each);
    return fields.filter(isOpen).slice(0, MAX_FIELDS);
  }

  /** Returns the type, the attributes and the caption of each field that an action will fill in. */
  function fields(event, path) {
    const element = find(path);
    return (element ? fieldsFor(event, element) : []).map(field => {
      const caption = (field.labels?.[0] ?? field.closest("tr"))?.innerText ?? "";
      const attributes = [...field.attributes].map(({ name, value }) => [
        name,
        value.slice(0, 1000).toWellFormed(),
      ]);
      return [
        field.localName === "input" ? field.type : "textarea",
        Object.fromEntries(attributes),
        caption.slice(0, 200).toWellFormed(),
      ];
    });
  }

  const scrollerAt = element =>
    element.localName === "body" && !overflows(element)
      ? element.ownerDocument.scrollingElement
      : element;
  const isLarger = part =>
    part.scrollHeight > part.clientHeight + 1 || part.scrollWidth > part.clientWidth + 1;
  const overflows = element =>
    isLarger(element) && /auto|scroll/.test(getComputedStyle(element).overflow);
  const scrolls = element =>
    element.localName === "body" ? isLarger(scrollerAt(element)) : overflows(element);

  function isInView(element) {
    const { top, left } = element.getBoundingClientRect();
    for (let part = element; (part = part.parentElement);)
      if (overflows(part) && top > part.getBoundingClientRect().bottom) return false;
    return top < viewOf(element).innerHeight && left < viewOf(element).innerWidth;
  }

  /** Goes a screen at a time, since an observer sees only what comes into view. */
  async function scroll(element) {
    element.scrollIntoView({ block: "nearest", behavior: "instant" });
    send(element, "wheel", { deltaY: 120 });
    const part = scrollerAt(element);
    const [top, left] = [part.scrollHeight, part.scrollWidth]; // what this loads is the next action's
    for (let screen = 1; screen <= MAX_SCREENS; screen++) {
      const [down, across] = [part.clientHeight, part.clientWidth].map(size =>
        screen < MAX_SCREENS ? 0.9 * size : top + left,
      );
      const isLast =
        part.scrollTop + down + part.clientHeight >= top &&
        part.scrollLeft + across + part.clientWidth >= left;
      part.scrollBy({ top: down, left: across, behavior: "instant" });
      await settle(0, 0);
      await settle(0, 0);
      if (isLast) break;
    }
  }

  const pendingTimers = () =>
    [...timers]
      .map(([id, timer]) => Object.assign(timer, { id }))
      .filter(
        ({ due, repeats }) => (repeats || due > now()) && due < now() + LATEST_TIMER_MILLISECONDS,
      );

  /** Runs the pending timers now, in their order, and then those that they set. */
  async function runTimers() {
    let skipped = 0;
    const known = new Map();
    for (let calls = 0; calls < MAX_TIMER_CALLS; calls++) {
      for (const timer of pendingTimers())
        if (!known.has(timer)) known.set(timer, { at: timer.due + skipped, calls: 0 });
      const waiting = pendingTimers().filter(timer => known.get(timer).calls < MAX_INTERVAL_CALLS);
      const [timer] = waiting.sort((a, b) => known.get(a).at - known.get(b).at);
      const turn = known.get(timer);
      if (!turn || turn.at > now() + LATEST_TIMER_MILLISECONDS) return;
      skipped = Math.max(skipped, turn.at - now());
      Object.assign(turn, { at: turn.at + timer.delay, calls: turn.calls + 1 });
      if (!timer.repeats) clearTimeout(timer.id);
      setTimeout(timer.callback, 0, ...timer.values); // so that its errors stay the page's
      await sleep(5);
    }
  }

  const isListening = () => [...streams].some(stream => stream.readyState <= 1);

  async function listen(element) {
    const end = now() + LISTEN_MILLISECONDS;
    while (now() < end && viewOf(element)[KEY].isListening()) await sleep(50);
  }

  const ENTERS = "pointerover pointerenter mouseover mouseenter pointermove mousemove";

  /** Returns where the real pointer should go, or nothing if it cannot reach the element. */
  function aimAt(element) {
    element.scrollIntoView({ block: "nearest", behavior: "instant" });
    const box = element.getBoundingClientRect();
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const isReachable =
      element.ownerDocument === document &&
      element.contains(element.getRootNode().elementFromPoint(x, y));
    return isReachable ? { x, y } : null;
  }

  function drag(element) {
    const more = { dataTransfer: new DataTransfer() };
    const [target] = [...survey()].find(([, types]) => types.has("drop")) ?? [element];
    send(element, "dragstart drag", more);
    send(target, "dragenter dragover drop", more);
    send(element, "dragend", more);
  }

  const ACTIONS = {
    click(element, detail) {
      const place = detail === "real" && aimAt(element);
      return place ? { ...place, presses: true } : press(element);
    },
    submit: form => HTMLFormElement.prototype.requestSubmit.call(form),
    toggle: element => press(element),
    tap: element => send(element, "touchstart touchend"),
    dblclick: element => (
      press(element),
      press(element, { detail: 2 }),
      send(element, "dblclick", { detail: 2 })
    ),
    contextmenu: element =>
      send(element, "pointerdown mousedown contextmenu pointerup mouseup", { button: 2 }),
    auxclick: element =>
      send(element, "pointerdown mousedown pointerup mouseup auxclick", { button: 1 }),
    async hold(element) {
      const before = new Set(timers.values());
      send(element, "pointerdown mousedown touchstart", { buttons: 1 });
      const ends = [...timers.values()]
        .filter(timer => !before.has(timer))
        .map(timer => timer.delay + 100);
      await sleep(Math.min(Math.max(HOLD_MILLISECONDS, ...ends), LISTEN_MILLISECONDS));
      send(element, "pointerup mouseup touchend");
    },
    hover: element => aimAt(element) ?? send(element, ENTERS), // `:hover` needs the real pointer
    async unhover(element) {
      send(element, ENTERS);
      await settle(0, 0);
      send(element, "pointerout pointerleave mouseout mouseleave", {
        relatedTarget: element.parentElement,
      });
      if (element.localName === "body") send(element.parentElement, "pointerleave mouseleave");
    },
    focus,
    blur: element => (focus(element), blur(element)),
    input: element => (send(element, "beforeinput"), pressKey(element, "End")),
    key(element, key) {
      if (!hasFocus(element)) element.focus({ preventScroll: true });
      for (const each of key === "any"
        ? ["a", "ArrowDown", "ArrowRight", "Escape", "Space", "Enter"]
        : [key])
        pressKey(element, each);
      if (element.type === "search" && key === "Enter") send(element, "search");
    },
    change(element, position) {
      element.selectedIndex = +position;
      send(element, "input change");
    },
    scroll,
    drag,
    drop(element) {
      const dataTransfer = new DataTransfer();
      dataTransfer.setData("text/plain", "text");
      dataTransfer.items.add(new File(["text"], "file.txt", { type: "text/plain" }));
      send(element, "dragenter dragover drop", { dataTransfer });
    },
    timer: element => viewOf(element)[KEY].runTimers(),
    message: listen,
  };

  const marksOf = element =>
    [element, element.parentElement ?? element]
      .map(each => [
        each.getAttribute("class"),
        each.ariaExpanded,
        each.ariaSelected,
        each.ariaPressed,
        each.checked,
      ])
      .join();
  let last = {};

  /** Whether the last action has switched this element, so that another would only switch it back. */
  const hasToggled = element =>
    element === last.element &&
    marksOf(element) !== last.marks &&
    (element.textContent === last.text || element.ariaExpanded !== null);

  /** Takes a step. `values` are for what `fields` has listed. Returns false if the element is gone. */
  async function fire(event, detail, path, values, wait) {
    const element = find(path);
    if (!element) return false;
    beginStep();
    Object.assign(viewOf(element), {
      confirm: question => !GRAVE.test(question),
      prompt: (question, offered) => (GRAVE.test(question) ? null : offered || "1"),
    });
    const filled = fieldsFor(event, element).slice(0, values.length);
    for (const [position, field] of filled.entries()) {
      const option = [...(field.options ?? [])].find(each => each.value && !each.disabled);
      type(field, field.options ? (option?.value ?? "") : values[position]);
      await sleep(0);
      if (field !== element) blur(field);
    }
    // A framework may take in what was typed only after a pause, and then draw the element anew.
    if (filled.length) await settle(wait, wait);
    const target = element.isConnected ? element : (find(path) ?? element);
    last = { element: target, marks: marksOf(target), text: target.textContent };
    (event === "submit" ? target : target.form)?.setAttribute("target", "_self");
    const pointer = await (ACTIONS[event] ?? (() => send(target, event)))(target, detail);
    if (event === "input") blur(target);
    return (["click", "hover"].includes(event) && pointer) || true;
  }

  return {
    FIELDS,
    isKey,
    keyOfCode,
    scrolls,
    isInView,
    hasToggled,
    fields,
    fire,
    pendingTimers,
    runTimers,
    isListening,
  };
}
