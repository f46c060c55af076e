// Lists the visible elements of a page for the picker: each one's box, parent and selector.
(greatestHeight) => {
  const MOST_ELEMENTS = 5000;
  // A name with a long number or a hash in it is likely to differ at the next check.
  const lasting = (name) => /^[a-z][\w-]*$/i.test(name) && !/\d{3}|\d[a-z]+\d|^(css|sc)-/i.test(name);
  const counts = new Map();
  const isUnique = (selector) => {
    if (!counts.has(selector)) counts.set(selector, document.querySelectorAll(selector).length);
    return counts.get(selector) === 1;
  };

  const selectorOf = (element, above) => {
    const tag = CSS.escape(element.localName);
    const id = element.getAttribute("id") ?? "";
    const classes = [...element.classList].filter(lasting).map((name) => `${tag}.${name}`);
    const isLandmark = /^(body|main|article|nav|header|footer|aside|table|form|h1)$/.test(tag);
    const own = [...(lasting(id) ? [`#${id}`] : []), ...(isLandmark ? [tag] : []), ...classes];
    const found = own.find(isUnique);
    if (found) return found;
    const siblings = [...element.parentElement.children];
    const step = [...classes, tag].find((s) => siblings.every((x) => x === element || !x.matches(s)));
    const place = siblings.filter((x) => x.localName === element.localName).indexOf(element) + 1;
    return `${above} > ${step ?? `${tag}:nth-of-type(${place})`}`;
  };

  const height = Math.min(greatestHeight, Math.max(innerHeight, document.documentElement.scrollHeight));
  const elements = [];
  const visit = (element, above, parent) => {
    const { left, top, width, height: tall } = element.getBoundingClientRect();
    const y = top + scrollY;
    if (elements.length >= MOST_ELEMENTS || y > height) return;
    const selector = selectorOf(element, above);
    if (width > 1 && tall > 1 && element.checkVisibility({ visibilityProperty: true })) {
      const text = (element.innerText ?? "").replace(/\s+/g, " ").trim().slice(0, 80);
      parent = elements.push({ selector, parent, text, box: [left + scrollX, y, width, tall] }) - 1;
    }
    if (element.localName === "svg") return;
    for (const child of element.children) visit(child, selector, parent);
  };
  visit(document.body, "html", null);
  return { height, elements };
}
