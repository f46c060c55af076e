// The browser has no network, so a page's WebSocket is one that the crawler holds for it.
(KEY => {
  const tell = window[`${KEY}_out`];
  delete window[`${KEY}_out`];
  const sockets = new Map();
  const prefix = Math.random().toString(36);
  const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };
  let count = 0;

  async function encode(data) {
    const bytes = new Uint8Array(await new Blob([data]).arrayBuffer());
    return btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(""));
  }

  class WebSocket extends EventTarget {
    #id = prefix + ++count;
    #queue = Promise.resolve();
    readyState = STATES.CONNECTING;
    binaryType = "blob";
    bufferedAmount = 0;
    protocol = "";
    extensions = "";

    constructor(url, protocols = []) {
      super();
      this.url = new URL(url, document.baseURI).href.replace(/^http/, "ws");
      sockets.set(this.#id, this);
      for (const type of ["open", "message", "error", "close"])
        this.addEventListener(type, event => this[`on${type}`]?.(event));
      const open = { url: this.url, protocols: [protocols].flat(), origin: location.origin };
      tell(JSON.stringify({ id: this.#id, open }));
    }

    #post(message) {
      this.#queue = this.#queue.then(async () =>
        tell(JSON.stringify({ id: this.#id, ...(await message()) })));
    }

    send(data) {
      if (this.readyState === STATES.CONNECTING)
        throw new DOMException("Still in CONNECTING state.", "InvalidStateError");
      const binary = data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data);
      this.#post(async () => (binary ? { bytes: await encode(data) } : { text: String(data) }));
    }

    close() {
      if (this.readyState >= STATES.CLOSING) return;
      this.readyState = STATES.CLOSING;
      this.#post(() => ({ close: true }));
    }
  }
  Object.assign(WebSocket, STATES);
  Object.assign(WebSocket.prototype, STATES);
  window.WebSocket = WebSocket;

  function receive(id, { protocol, text, bytes, code }) {
    const socket = sockets.get(id);
    if (!socket) return;
    if (protocol !== undefined) {
      Object.assign(socket, { protocol, readyState: STATES.OPEN });
      socket.dispatchEvent(new Event("open"));
    } else if (code !== undefined) {
      sockets.delete(id);
      socket.readyState = STATES.CLOSED;
      if (code === 1006) socket.dispatchEvent(new Event("error"));
      socket.dispatchEvent(new CloseEvent("close", { code, wasClean: code !== 1006 }));
    } else {
      const raw = text ?? Uint8Array.from(atob(bytes), letter => letter.charCodeAt(0)).buffer;
      const data = text === undefined && socket.binaryType === "blob" ? new Blob([raw]) : raw;
      socket.dispatchEvent(new MessageEvent("message", { data, origin: new URL(socket.url).origin }));
    }
  }
  Object.defineProperty(window, `${KEY}_in`, { value: receive });
})
