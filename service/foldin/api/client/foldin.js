// foldin's browser client. With <script type="module" src=".../foldin.js"> on a page, <foldin-list> elements fill
// themselves and report their impressions and clicks. The types are in foldin.d.ts.

const RENEW_SHARE = 0.8; // of a token's life
const SEEN_SHARE = 0.5; // of an item, on screen for
const SEEN_MS = 1000;
const KEPT_EVENTS = 20;
const ADDRESSES = ["href", "src", "srcset", "poster", "action", "formaction", "data", "ping", "xlink:href"];
const NEVER_FILLED = /^(on.*|style|srcdoc)$/;
const FIELD = /\{([\w.-]+)\}/g;

export class FoldinError extends Error {
  constructor(status, { code, detail }) {
    super(detail);
    Object.assign(this, { name: "FoldinError", status, code });
  }
}

export class Foldin {
  #url;
  #tokenUrl;
  #publicKey;
  #session;
  #renewal;
  #renewAt = 0;
  #seq = 0;
  #impressions = [];

  constructor({ url = new URL(".", import.meta.url).href, tokenUrl, publicKey } = {}) {
    this.#url = url.replace(/\/$/, "");
    this.#tokenUrl = tokenUrl ?? (publicKey ? undefined : "/foldin-token");
    this.#publicKey = publicKey;
    addEventListener("visibilitychange", () => (document.hidden ? this.#report() : this.#renewIfUsed()));
    addEventListener("pagehide", () => this.#report());
  }

  async list(options = {}) {
    return (await this.page([options]))[0];
  }

  async page(rows) {
    const { user_id } = await this.#current();
    const events = user_id ? [] : recentEvents();
    try {
      return (await this.request("/v1/pages", { user_id, events, rows })).rows;
    } catch (error) {
      const place = /^events\[(\d+)\]/.exec(error.message)?.[1];
      if (!place) throw error;
      console.warn("foldin:", error.message);
      keepEvents(events.filter((_, each) => each !== Number(place))); // or it would spoil every later list
      return (await this.request("/v1/pages", { rows })).rows;
    }
  }

  async rate(item_id, rating, more = {}) {
    await this.#write("/v1/ratings", [{ item_id, rating, ...more }]);
  }

  async event(item_id, type, more = {}) {
    const { user_id } = await this.#current();
    if (user_id) return this.#write("/v1/events", [{ item_id, type, ...more }]);
    keepEvents([...recentEvents(), { item_id, type, timestamp: Date.now() }]);
    if (type === "click" && more.list_id) await this.request("/v1/visitor-events", { type, list_id: more.list_id });
  }

  shown(item_id, list_id) {
    if (this.#impressions.push({ item_id, type: "impression", list_id }) === 1) setTimeout(() => this.#report(), 1000);
  }

  async request(path, body, isSecondTry = false) {
    const session = await this.#current();
    const address = new URL(this.#url + path, location.href);
    const isWrite = /^\/v1\/(ratings|events|visitor-events)$/.test(path);
    if (this.#seq && !isWrite) address.searchParams.set("after", this.#seq);
    const response = await fetch(address, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      keepalive: isWrite, // so that it outlives the page
    });
    if (response.ok) return response.json();
    const problem = await response.json().catch(() => ({ detail: response.statusText }));
    const tokenEnded = response.status === 401 && session.user_id;
    const seqIsGone = problem.detail?.startsWith("after:"); // as after a restore
    if (isSecondTry || !(tokenEnded || seqIsGone)) throw new FoldinError(response.status, problem);
    if (seqIsGone) this.#seq = 0;
    else if (session === this.#session) this.#session = undefined;
    const { user_id } = await this.#current();
    const own = (row) => (row.user_id ? { ...row, user_id } : row); // a guest may have signed in
    return this.request(path, Array.isArray(body) ? body.map(own) : body && own(body), true);
  }

  async #write(path, rows) {
    const { user_id } = await this.#current();
    const { seq } = await this.request(path, rows.map((row) => ({ ...row, user_id })));
    this.#seq = Math.max(this.#seq, seq);
  }

  #report() {
    const rows = this.#impressions.splice(0);
    if (!rows.length) return;
    const sent = this.#session?.user_id ? this.#write("/v1/events", rows) : this.request("/v1/visitor-events", rows);
    sent.catch(() => {}); // they are only counted
  }

  // A token is renewed before it ends, because a click that leaves the page cannot wait for a new one.
  #current() {
    const renewal = this.#session && Date.now() < this.#renewAt ? undefined : this.#renew();
    return this.#session ?? renewal;
  }

  #renewIfUsed() {
    if (this.#session) this.#current();
  }

  #renew() {
    if (!this.#renewal) {
      this.#renewal = this.#fetchSession().finally(() => (this.#renewal = undefined));
      this.#renewal.catch(() => {}); // the token in hand may still be good
    }
    return this.#renewal;
  }

  async #fetchSession() {
    const response = this.#tokenUrl && (await fetch(this.#tokenUrl, { cache: "no-store" }));
    const session = response?.status === 200 ? await response.json() : { token: this.#publicKey };
    if (!session.token) throw new FoldinError(response.status, { detail: `${this.#tokenUrl} gave no token.` });
    // By the server's clock, as the visitor's may be wrong.
    const life = Date.parse(session.expires_at) - (Date.parse(response?.headers.get("Date")) || Date.now());
    const wait = Math.min(Math.max(RENEW_SHARE * life, 1000) || Infinity, 2 ** 31 - 1);
    this.#renewAt = Date.now() + wait - 100;
    setTimeout(() => document.hidden || this.#renewIfUsed(), wait);
    return (this.#session = session);
  }
}

// A visitor with no id keeps their own history. Storage may be switched off or full.
function recentEvents() {
  try {
    return JSON.parse(localStorage.getItem("foldin-events")) ?? [];
  } catch {
    return [];
  }
}

function keepEvents(events) {
  try {
    localStorage.setItem("foldin-events", JSON.stringify(events.slice(-KEPT_EVENTS)));
  } catch {}
}

function valueOf(item, path) {
  const follow = (start) => path.split(".").reduce((value, name) => value?.[name], start);
  const value = follow(item) ?? follow(item.metadata) ?? (path === "title" ? item.item_id : "");
  return Array.isArray(value) ? value.join(", ") : String(value);
}

function isWebAddress(text) {
  const link = Object.assign(document.createElement("a"), { href: text });
  return text.trim() !== "" && /^https?:$/.test(link.protocol);
}

function fill(node, item) {
  if (node.nodeType === Node.TEXT_NODE) node.data = node.data.replace(FIELD, (_, path) => valueOf(item, path));
  if (["script", "style"].includes(node.localName)) return;
  for (const { name, value } of [...(node.attributes ?? [])]) {
    if (NEVER_FILLED.test(name) || value.search(FIELD) < 0) continue;
    const isAddress = ADDRESSES.includes(name);
    const filled = value.replace(FIELD, (_, path, place) => {
      if (!isAddress || !place) return valueOf(item, path);
      const encoded = encodeURIComponent(valueOf(item, path));
      return path in item ? encoded : encoded.replaceAll("%2F", "/"); // metadata may hold a path
    });
    if (isAddress && !isWebAddress(filled)) node.removeAttribute(name);
    else node.setAttribute(name, filled);
  }
  node.childNodes.forEach((child) => fill(child, item));
}

const ownScript = [...document.scripts].find((script) => script.src === import.meta.url);
export const foldin = new Foldin({ ...ownScript?.dataset });

const waiting = new Map();

// The lists that ask at the same moment share one request, so that no item is on the page twice.
function ask(list, options) {
  if (!waiting.size) setTimeout(askTogether);
  const asked = waiting.get(list) ?? {};
  asked.promise ??= new Promise((resolve, reject) => Object.assign(asked, { resolve, reject }));
  waiting.set(list, Object.assign(asked, { options }));
  return asked.promise;
}

async function askTogether() {
  const isBelow = ([one], [other]) => (one.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1);
  const asked = [...waiting].sort(isBelow).map(([, each]) => each);
  waiting.clear();
  try {
    const rows = await foldin.page(asked.map((each) => each.options));
    asked.forEach((each, place) => each.resolve(rows[place]));
  } catch (error) {
    const isOneRowsFault = asked.length > 1 && [404, 409, 422].includes(error.status);
    for (const each of asked) isOneRowsFault ? each.resolve(foldin.list(each.options)) : each.reject(error);
  }
}

export class FoldinList extends HTMLElement {
  static observedAttributes = ["placement", "items", "n", "filter"];
  next = null;
  #cards = new Map(); // each element that the template gave, with its item and its list's id
  #onScreen = new Map();
  #turn = 0;
  #watcher = new IntersectionObserver((entries) => entries.forEach((entry) => this.#watch(entry)), {
    threshold: [0, 0.1, SEEN_SHARE],
  });

  constructor() {
    super();
    for (const type of ["click", "auxclick"]) this.addEventListener(type, (event) => this.#clicked(event), true);
  }

  connectedCallback() {
    if (!this.#turn) this.refresh();
  }

  attributeChangedCallback(_name, before, now) {
    if (this.#turn && before !== now) this.refresh();
  }

  refresh() {
    return this.#load(null);
  }

  async more() {
    if (this.next) await this.#load(this.next);
  }

  async #load(cursor) {
    const turn = ++this.#turn;
    const given = FoldinList.observedAttributes.map((name) => this.getAttribute(name) || undefined);
    const [placement, items, n, filter] = given;
    try {
      const ids = items?.startsWith("[") ? JSON.parse(items) : items?.trim().split(/\s+/);
      const others = [...document.querySelectorAll("foldin-list")].filter((list) => list !== this && #cards in list);
      const exclude = others.flatMap((list) => [...list.#cards.values()].map((each) => each.item_id)).slice(-1000);
      const list = await ask(this, { placement, items: ids, n: n && Number(n), filter, cursor, exclude, details: true });
      if (turn !== this.#turn) return;
      this.#show(list, Boolean(cursor));
      this.#announce(this.#cards.size ? "ready" : "empty", "foldin-load", list);
    } catch (error) {
      if (turn !== this.#turn) return;
      console.warn("foldin:", error.message);
      this.#announce("failed", "foldin-error", error);
    }
  }

  #announce(state, type, detail) {
    this.setAttribute("state", state);
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true }));
  }

  #show({ items, list_id, next }, isFurtherPage) {
    const template = this.querySelector("template");
    if (!template) throw new Error("<foldin-list> needs a <template> for one item.");
    for (const card of isFurtherPage ? [] : this.#cards.keys()) {
      card.remove();
      this.#cards.delete(card);
    }
    for (const item of items) {
      const copy = template.content.cloneNode(true);
      fill(copy, item);
      const facts = { item_id: item.item_id, list_id, isSeen: false };
      const cards = [...copy.children];
      template.before(...cards);
      for (const card of cards) {
        this.#cards.set(card, facts);
        this.#watcher.observe(card);
      }
    }
    this.next = next;
  }

  #watch({ target, intersectionRatio, intersectionRect }) {
    const isOn = intersectionRatio >= SEEN_SHARE || intersectionRect.height >= SEEN_SHARE * innerHeight;
    if (isOn && !this.#onScreen.has(target)) {
      const isCovered = () => document.hidden || target.checkVisibility?.({ visibilityProperty: true }) === false;
      this.#onScreen.set(target, setInterval(() => isCovered() || this.#seen(target), SEEN_MS));
    } else if (!isOn) {
      clearInterval(this.#onScreen.get(target));
      this.#onScreen.delete(target);
    }
  }

  #seen(card) {
    const facts = this.#cards.get(card);
    this.#watcher.unobserve(card);
    clearInterval(this.#onScreen.get(card));
    this.#onScreen.delete(card);
    if (facts && !facts.isSeen) foldin.shown(facts.item_id, facts.list_id);
    if (facts) facts.isSeen = true;
  }

  #clicked(event) {
    const card = event.composedPath().find((node) => this.#cards.has(node));
    if (!card || event.button > 1 || event.target.closest("[data-foldin-ignore]")) return;
    const { item_id, list_id } = this.#cards.get(card);
    this.#seen(card);
    foldin.event(item_id, "click", { list_id }).catch((error) => console.warn("foldin:", error.message));
  }
}

if (!customElements.get("foldin-list")) customElements.define("foldin-list", FoldinList);
