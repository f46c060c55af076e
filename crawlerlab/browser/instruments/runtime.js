// Returns the function that starts an instrument's script with `report` and `watch`.
((KEY, BINDING) => {
  const send = window[BINDING];
  delete window[BINDING];
  const { Error, Map, Proxy } = window; // before the page can replace them
  const { apply, defineProperty, getOwnPropertyDescriptor } = Reflect;
  const { stringify } = JSON;
  const soon = queueMicrotask.bind(window);

  /** Returns the stack's call sites that are the page's own. Their file names cannot be forged. */
  function callSites() {
    const { prepareStackTrace, stackTraceLimit } = Error;
    Error.prepareStackTrace = (_, sites) => sites;
    Error.stackTraceLimit = 16;
    const sites = new Error().stack;
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
    return sites.filter(site => site.getLineNumber() && site.getScriptNameOrSourceURL() !== KEY);
  }

  // Counted here and sent once the running script has ended, which no navigation can outrun.
  let counts = new Map();
  function flush() {
    let lines = "";
    counts.forEach((times, reading) => (lines += `${times} ${reading}\n`));
    counts = new Map();
    send(lines);
  }

  function count(instrument, value, sites) {
    // Code from `eval` has no file, so it counts for the script that called it.
    const script = sites.find(site => site.getFileName())?.getFileName() ?? null;
    const reading = `[${instrument},${stringify(script)},${stringify(location.href)},${stringify(value) ?? null}]`;
    if (!counts.size) soon(flush);
    counts.set(reading, (counts.get(reading) ?? 0) + 1);
  }

  // A fault of an instrument must not reach the page, nor pass for a page that did nothing.
  function guarded(instrument, work) {
    try {
      work();
    } catch (error) {
      send(`0 [${instrument},null,"",${stringify(`${error}`)}]`);
    }
  }

  let watched = null; // the call sites while a watcher runs, whose own calls are not watched
  function wrap(instrument, original, notice) {
    return new Proxy(original, {
      apply(target, self, given) {
        const result = apply(target, self, given);
        if (watched) return result;
        guarded(instrument, () => (watched = callSites()).length && notice(self, given));
        watched = null;
        return result;
      },
    });
  }

  function watch(instrument, name, notice) {
    const [type, member] = name.split(".");
    const owners = [window[type]?.prototype, window[type], type === "Window" && window];
    const owner = owners.find(each => each && getOwnPropertyDescriptor(each, member));
    if (!owner) return; // many APIs exist only on secure origins
    const descriptor = getOwnPropertyDescriptor(owner, member);
    for (const part of ["value", "get", "set"])
      if (typeof descriptor[part] === "function") descriptor[part] = wrap(instrument, descriptor[part], notice);
    defineProperty(owner, member, descriptor);
  }

  return (instrument, script) => {
    const report = value => count(instrument, value, watched ?? callSites());
    guarded(instrument, () => script(report, (name, notice) => watch(instrument, name, notice)));
  };
})
