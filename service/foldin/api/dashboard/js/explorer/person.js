// Whom the explorer shows: a new or stored user, plus a draft of feedback that is sent inline and never stored.

import { get, path, post } from "../api.js";

const HISTORY_PAGE = 20;
const LONGEST_HISTORY = 1000;
// One call an item would be many, and one for all could outgrow a proxy's limit on the URL.
const IDS_PER_CALL = 10;
const KINDS = ["ratings", "events"];

const ratingsByItem = (rows) => new Map(rows.map((row) => [row.item_id, row.rating]));

/** Whether a user has any stored feedback. */
async function isStored(userId) {
  // No user has these ids, and the browser would read them as steps in the path.
  if (userId === "." || userId === "..") return false;
  const count = async (kind) => (await get(path`users/${userId}/${kind}`, { n: 1 })).total;
  return (await Promise.all(KINDS.map(count))).some(Boolean);
}

export class Person {
  /** Item id to `{ item, rating?, types }`, oldest first. */
  draft = new Map();
  /** The number of stored rows of each kind, once `history` has been read. */
  totals = { ratings: 0, events: 0 };
  #depth = HISTORY_PAGE;
  #after;
  #items = new Map();

  /** Without an id, a new user. */
  constructor(userId) {
    this.userId = userId;
  }

  /** The rating to show for an item, which carries the stored one. */
  ratingOf(item) {
    return this.draft.get(item.item_id)?.rating ?? item.stored_rating;
  }

  hasDrafted(item, type) {
    return this.draft.get(item.item_id)?.types.has(type) ?? false;
  }

  /** Giving the same rating again takes it back. */
  rate(item, rating) {
    this.#edit(item, (entry) => (entry.rating = entry.rating === rating ? undefined : rating));
  }

  toggleEvent(item, type) {
    this.#edit(item, ({ types }) => types.delete(type) || types.add(type));
  }

  recommend(options) {
    const body = { user_id: this.userId, ...this.#draftRows(), ...options, details: true, explain: true };
    return post("recommendations", body, { after: this.#after });
  }

  /** The items, each with this user's stored rating of it. */
  async withStoredRatings(items) {
    if (!this.userId) return items;
    const stored = await this.#storedRatings(items.map((item) => item.item_id));
    return items.map((item) => ({ ...item, stored_rating: stored.get(item.item_id) }));
  }

  /** The items of the latest stored feedback, each with its `stored_rating` and `stored_types`. */
  async history() {
    if (!this.userId) return [];
    const [ratings, events] = await Promise.all(KINDS.map((kind) => this.#stored(kind, { n: this.#depth })));
    this.totals = { ratings: ratings.total, events: events.total };
    const rows = [...ratings.items, ...events.items].sort((a, b) => new Date(b.timestamp) - new Date(a.timestamp));
    const byItem = Map.groupBy(rows, (row) => row.item_id);
    const recent = ratingsByItem(ratings.items);
    // An item that is listed for a recent event may have been rated long before.
    const older = await this.#storedRatings([...byItem.keys()].filter((itemId) => !recent.has(itemId)));
    const describe = async ([itemId, feedback]) => ({
      ...(await this.#item(itemId)),
      stored_rating: recent.get(itemId) ?? older.get(itemId),
      stored_types: [...new Set(feedback.flatMap((row) => row.type ?? []))],
    });
    return Promise.all([...byItem].map(describe));
  }

  get hasOlderHistory() {
    return this.#depth < Math.min(LONGEST_HISTORY, Math.max(this.totals.ratings, this.totals.events));
  }

  deepenHistory() {
    this.#depth += HISTORY_PAGE;
  }

  /** Store the draft, as a new user's if `userId` is not this one's. */
  async save(userId) {
    if (userId !== this.userId) {
      if (await isStored(userId)) throw new Error("A user with that id exists. Choose another id.");
    }
    for (const [kind, rows] of Object.entries(this.#draftRows())) {
      if (!rows.length) continue;
      const body = rows.map((row) => ({ ...row, user_id: userId }));
      this.#after = (await post(kind, body)).seq;
      this.userId = userId;
    }
    this.draft.clear();
  }

  #edit(item, change) {
    const entry = this.draft.get(item.item_id) ?? { item, types: new Set() };
    change(entry);
    this.draft.delete(item.item_id);
    if (entry.rating !== undefined || entry.types.size) this.draft.set(item.item_id, entry);
  }

  #draftRows() {
    const entries = [...this.draft];
    return {
      ratings: entries.flatMap(([item_id, { rating }]) => (rating === undefined ? [] : { item_id, rating })),
      events: entries.flatMap(([item_id, { types }]) => [...types].map((type) => ({ item_id, type }))),
    };
  }

  #stored(kind, query) {
    return get(path`users/${this.userId}/${kind}`, { ...query, after: this.#after });
  }

  async #storedRatings(itemIds) {
    const batches = Object.values(Object.groupBy(itemIds, (_, place) => Math.floor(place / IDS_PER_CALL)));
    const pages = await Promise.all(batches.map((batch) => this.#stored("ratings", { item_id: batch })));
    return ratingsByItem(pages.flatMap((page) => page.items));
  }

  async #item(itemId) {
    if (!this.#items.has(itemId)) this.#items.set(itemId, await get(path`items/${itemId}`));
    return this.#items.get(itemId);
  }
}
