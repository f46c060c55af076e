// Runs autoconsent's rules in one document. page.py calls what this returns.
((AutoConsent, rules, choice, { offerOf, isShown }) => {
  const config = {
    enabled: false, // so that it does nothing until it is asked
    isMainWorld: true,
    logs: {},
  };
  const autoconsent = new AutoConsent(() => {}, config);
  autoconsent.parseDeclarativeRules({ autoconsent: rules });
  autoconsent.rules = autoconsent.rules.filter(rule => !rule.isCosmetic);

  // The rules are written to get banners out of the way. Where they cannot give the answer, some
  // hide the banner, close it or give the other answer, and none of that may pass for this one.
  const WRONG = choice === "reject" ? ["accept", "yes"] : ["reject", "no"];
  const actions = autoconsent.domActions;
  let pressed = [];
  let lastShown = null;
  let refused = false;
  function press(element) {
    const { meaning, label } = offerOf(element);
    const isSwitch = element.matches("input[type=checkbox], input[type=radio], label, [role=switch]");
    refused ||= !isSwitch && (WRONG.includes(meaning) || (meaning === "close" && !pressed.length));
    if (refused) throw new Error("This would not give the answer.");
    pressed.push(label);
    lastShown = isShown(element) ? element : null;
    element.click();
    return true;
  }
  actions.hide = actions.setStyle = actions.addStyle = actions.removeClass = () => true;
  actions.clickElement = async element => Boolean(element) && press(element);
  actions.click = async (selector, all) => {
    const elements = actions.elementSelector(selector);
    return elements.slice(0, all ? undefined : 1).map(press).length > 0;
  };

  let found = null;
  const isOpen = rule => rule.detectPopup().catch(() => false);

  return {
    /** Returns the name of the rule whose banner is open, or null. */
    async detect() {
      for (const rule of await autoconsent.findCmp(0)) if (await isOpen(rule)) return (found = rule).name;
      return null;
    },
    /** Runs that rule. One that is not `final` only opens the dialog for another. */
    async answer() {
      pressed = [];
      const done = await (choice === "reject" ? found.optOut() : found.optIn()).catch(() => false);
      return { done: done && !refused, final: !found.isIntermediate, pressed: pressed.filter(Boolean) };
    },
    /** Some rules take a banner's empty wrapper for the banner, so its button is asked too. */
    hasClosed: async () => (lastShown && !isShown(lastShown)) || !(await isOpen(found)),
    /** Some rules reject through the platform's own functions, which leaves the banner open. */
    async findsRejectionStored() {
      if (pressed.length) return false;
      return choice === "reject" && found.hasSelfTest && found.test().catch(() => false);
    },
  };
})
