// Finds a consent banner in one document by its words. page.py calls what this returns.
(words => {
  const MAX_LABEL_LENGTH = 70;
  const MAX_STATIC_TEXT_LENGTH = 1500;
  const LEAST_NOTICE_LENGTH = 12;
  const BUTTONS = "button, a, [role=button], [onclick], input[type=button], input[type=submit]";
  const SWITCHES = "input[type=checkbox], [role=switch], [role=checkbox]";
  const FIELDS = "textarea, input:is([type=email], [type=password], [type=text], :not([type]))";
  const DIALOGS = "dialog, [role=dialog], [role=alertdialog], [aria-modal=true]";
  const BANNER_NAME = /(cookies?|consent|gdpr)[-_]*(banner|notice|bar|popup|modal|dialog)/i;

  const plain = text => text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
  const anyOf = list => plain(list).trim().split(/\s+/).join("|").replaceAll("*", ".*").replaceAll("_", " ");
  const COOKIES = new RegExp(anyOf(words.topics.cookies));
  const PRIVACY = new RegExp(anyOf(words.topics.privacy));
  const MEANINGS = Object.entries(words.labels).map(([name, list]) => [name, new RegExp(`^(${anyOf(list)})$`)]);

  /** Says what a label offers: accept, reject, yes, no, save, settings, close, or nothing known. */
  function meaningOf(label) {
    if (label.length > MAX_LABEL_LENGTH || /[€£$]/.test(label)) return null;
    const text = plain(label).replace(/[×✕✖]/g, "x").replace(/(n|t|i)['’](t|s|m)\b/g, "$1$2");
    const has = {};
    let unknown = 0;
    for (const word of text.replace(/non.?(essen|neces)\p{L}*/gu, "optional").match(/\p{L}+/gu) ?? []) {
      const names = MEANINGS.filter(([, pattern]) => pattern.test(word)).map(([name]) => name);
      if (COOKIES.test(word) || PRIVACY.test(word)) names.push("topic");
      for (const name of names) has[name] = true;
      unknown += !names.length;
    }
    // One strange word makes it another button, such as "Accept invitation".
    if (has.pay || unknown > (has.all || has.topic || has.only ? 1 : 0)) return null;
    if (has.reject) return has.accept ? null : has.settings ? "settings" : "reject";
    if (has.necessary && (has.optional || (has.all && !has.only))) return null;
    if (has.necessary) return has.only || has.accept ? "reject" : null;
    if (has.accept && has.no) return "reject";
    if (has.accept && (has.all || !(has.save || has.settings))) return "accept";
    if (has.save || has.accept) return "save";
    if (has.settings) return "settings";
    if (has.no) return has.yes || has.topic ? "reject" : "no";
    return has.yes ? "yes" : has.close ? "close" : null;
  }

  /** Returns what an element's own text or else its accessible name offers, and that label. */
  function offerOf(element) {
    const slotted = [...element.querySelectorAll("slot")].flatMap(slot => slot.assignedNodes());
    const own = element.localName === "input" ? element.value : element.innerText;
    const labels = [own || slotted.map(node => node.textContent).join(" "), element.ariaLabel, element.title];
    const label = (labels.find(each => each?.trim()) ?? "").replace(/\s+/g, " ").trim();
    return { meaning: meaningOf(label), label: label.slice(0, MAX_LABEL_LENGTH).toWellFormed() };
  }

  const closedRoots = new Map();
  const rootOf = element => element.shadowRoot ?? closedRoots.get(element);
  const parentOf = node => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
  // A form's controls shadow its own methods by their names.
  const matches = (element, selector) => Element.prototype.matches.call(element, selector);

  function* elementsIn(root) {
    if (root instanceof Element && rootOf(root)) yield* elementsIn(rootOf(root));
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (rootOf(element)) yield* elementsIn(rootOf(element));
    }
  }

  function* ancestorsOf(element) {
    while ((element = parentOf(element))) yield element;
  }

  const isFixed = element => getComputedStyle(element).position === "fixed";
  const namesOf = element => ["id", "class"].map(name => Element.prototype.getAttribute.call(element, name));
  const isNamed = element => !matches(element, "html, body") && BANNER_NAME.test(namesOf(element).join(" "));
  const floats = element =>
    matches(element, DIALOGS) || isNamed(element) || /fixed|sticky/.test(getComputedStyle(element).position);

  function isShown(element) {
    const options = { visibilityProperty: true, opacityProperty: true };
    if (!Element.prototype.checkVisibility.call(element, options)) return false;
    if (element.getBoundingClientRect().width < 2 || element.getBoundingClientRect().height < 2) return false;
    // Many banners leave by sliding out of the window.
    const box = [element, ...ancestorsOf(element)].find(isFixed)?.getBoundingClientRect();
    return !box?.height || (box.bottom > 1 && box.right > 1 && box.top < innerHeight - 1 && box.left < innerWidth - 1);
  }

  const pointsAt = element => element && getComputedStyle(element).cursor === "pointer";
  const isButton = element =>
    matches(element, BUTTONS) ||
    (element.childElementCount < 3 && matches(element, "div, span") && pointsAt(element) && !pointsAt(parentOf(element)));

  /** Returns the text that is shown in an element, without that of its links and buttons. */
  function noticeOf(node) {
    if (node instanceof Text) return node.data;
    if (node instanceof Element) {
      if (matches(node, "a, button, script, style, noscript, template")) return "";
      if (getComputedStyle(node).display === "none") return "";
    }
    const slotted = node.localName === "slot" ? node.assignedNodes({ flatten: true }) : null;
    return [...(slotted ?? (rootOf(node) ?? node).childNodes)].map(noticeOf).join(" ").replace(/\s+/g, " ");
  }

  /** Returns the buttons that are shown in an element, with what each offers. */
  function buttonsIn(root) {
    const short = element => element.textContent.trim().length < 4 * MAX_LABEL_LENGTH;
    const found = [...elementsIn(root)].filter(each => short(each) && isButton(each) && isShown(each));
    return found.filter(each => !each.disabled).map(element => ({ element, ...offerOf(element) }));
  }

  const asksForText = box => [...elementsIn(box)].some(each => matches(each, FIELDS) && isShown(each));
  const offers = (buttons, meaning) => buttons.some(button => button.meaning === meaning);

  /** Returns the banner around a button that answers, or null if it answers something else. */
  function bannerAround({ element, meaning }) {
    const ancestors = [...ancestorsOf(element)];
    const layer = ancestors.find(floats);
    const explicit = meaning === "accept" || meaning === "reject";
    if (!layer && !explicit && window === top) return null;
    for (const box of layer ? ancestors.filter(floats) : ancestors) {
      const notice = plain(noticeOf(box));
      const mayBeLong = explicit || meaning === "save" ? layer || window !== top : false;
      if (!mayBeLong && notice.length > MAX_STATIC_TEXT_LENGTH) return null;
      const buttons = buttonsIn(box);
      const both = offers(buttons, "accept") && offers(buttons, "reject");
      const answers = buttons.filter(each => /accept|reject/.test(each.meaning));
      const named = answers.some(each => COOKIES.test(plain(each.label)));
      // Beside both answers, a link to the policy says enough. Elsewhere it may be a footer's.
      const text = both && layer ? `${notice} ${plain(buttons.map(each => each.label).join(" "))}` : notice;
      const onCookies = named || COOKIES.test(text);
      const onPrivacy = PRIVACY.test(text) && (both || (layer && explicit));
      if (onCookies || onPrivacy) return asksForText(box) && !(both && onCookies) ? null : box;
    }
    return null;
  }

  /** Whether an element is a notice about cookies, though none of its buttons is understood. */
  function isNotice(element) {
    if (!floats(element) || !isShown(element)) return false;
    const notice = plain(noticeOf(element)).trim();
    const fits = notice.length >= LEAST_NOTICE_LENGTH && notice.length <= 2 * MAX_STATIC_TEXT_LENGTH;
    return fits && COOKIES.test(notice) && !matches(element, "html, body, nav, header") && !asksForText(element);
  }

  const leadsAway = element => matches(element, "a[href]:not([href^='#'], [href^=javascript], [href=''])");
  const isOn = element => element.checked ?? element.ariaChecked !== "false";
  const isLocked = element => element.disabled || element.ariaDisabled === "true";

  let banner = null;
  let buttons = [];

  /** Returns the labels of the banner's buttons by what they offer, and whether it floats; or null. */
  function look(mustFloat) {
    const answers = buttonsIn(document).filter(each => /^(accept|reject|yes|save)$/.test(each.meaning));
    const boxes = answers.map(bannerAround).filter(Boolean);
    // Of two layers, the later is usually the one on top.
    banner = boxes.findLast(floats) ?? (mustFloat ? null : boxes[0]) ?? [...elementsIn(document)].find(isNotice);
    if (!banner) return null;
    buttons = buttonsIn(banner).filter(each => !(each.meaning === "settings" && leadsAway(each.element)));
    // A link in the text may say "decline" too, and a service's own button "allow".
    const rank = each => 2 * !leadsAway(each.element) + (each.label.split(" ").length > 1);
    buttons = buttons.filter(each => each.meaning).sort((a, b) => rank(a) - rank(b));
    return [Object.fromEntries(buttons.map(each => [each.meaning, each.label])), floats(banner)];
  }

  /** Turns off every switch that can be, and returns whether there are some and all are off. */
  async function switchOff() {
    const switches = () => [...elementsIn(banner)].filter(each => matches(each, SWITCHES) && !isLocked(each));
    for (const each of switches()) {
      if (isOn(each)) each.click();
      await new Promise(done => setTimeout(done)); // one switch may move others
    }
    return switches().length > 0 && !switches().some(isOn);
  }

  return {
    look,
    switchOff,
    offerOf,
    isShown,
    button: meaning => buttons.findLast(each => each.meaning === meaning).element,
    addClosedRoot: root => void closedRoots.set(root.host, root),
  };
})
