// Whom the explorer shows: a new or stored user, plus a draft of feedback that is sent inline until it is saved.

import { get, path, post, preview, remove } from "../api.js";
import { withItems } from "../items.js";
import { keep, kept } from "../session.js";

const KINDS = ["ratings", "events"];

/** Whether a user has any stored feedback. */
async function isStored(userId) {
  // No user has these ids, and the browser would read them as steps in the path.
  if (userId === "." || userId === "..") return false;
  const count = async (kind) => (await get(path`users/${userId}/${kind}`, { n: 1 })).total;
  return (await Promise.all(KINDS.map(count))).some(Boolean);
}

export class Person {
  /** Without an id, a new user. */
  constructor(userId) {
    this.userId = userId;
    /** `{ item, rating?, types }`, oldest first. The tab keeps each user's. */
    this.draft = kept(this.#draftName) ?? [];
  }

  drafted(item) {
    return this.draft.find((entry) => entry.item.item_id === item.item_id);
  }

  /** Giving the drafted rating again takes it back, as does giving the stored one. */
  rate(item, rating) {
    const isUndone = [this.drafted(item)?.rating, item.stored_rating].includes(rating);
    this.#edit(item, { rating: isUndone ? undefined : rating });
  }

  toggleEvent(item, type) {
    const types = this.drafted(item)?.types ?? [];
    this.#edit(item, { types: types.includes(type) ? types.filter((other) => other !== type) : [...types, type] });
  }

  discard() {
    this.#setDraft([]);
  }

  recommend(options) {
    return preview({ user_id: this.userId, ...this.#draftRows(), options });
  }

  /** A page of items, each with this user's `stored_rating` of it. */
  async withStoredRatings(page) {
    if (!this.userId || !page.items.length) return page;
    const { items: rows } = await this.#stored("ratings", { item_id: page.items.map((item) => item.item_id) });
    const ratings = new Map(rows.map((row) => [row.item_id, row.rating]));
    return { ...page, items: page.items.map((item) => ({ ...item, stored_rating: ratings.get(item.item_id) })) };
  }

  /** The items of the latest stored feedback, each with its `stored_types`, and how many rows there are in all. */
  async history(n) {
    if (!this.userId) return { items: [] };
    const [ratings, events] = await Promise.all(KINDS.map((kind) => this.#stored(kind, { n })));
    const rows = [...ratings.items, ...events.items].sort((a, b) => new Date(b.timestamp) - new Date(a.timestamp));
    const latest = [...Map.groupBy(rows, (row) => row.item_id)]
      .slice(0, n)
      .map(([item_id, feedback]) => ({ item_id, feedback }));
    const items = (await withItems(latest)).map(({ item, feedback }) => ({
      ...item,
      stored_types: [...new Set(feedback.flatMap((row) => row.type ?? []))],
    }));
    // An item that is listed for a recent event may have been rated long before.
    return this.withStoredRatings({ items, ratings: ratings.total, events: events.total });
  }

  /** Remove the stored rating and events of an item. */
  async forget(item) {
    for (const kind of KINDS) await remove(path`users/${this.userId}/${kind}/${item.item_id}`);
  }

  /** Store the draft, as a new user's if this is one. What is stored leaves the draft, even if the rest fails. */
  async save(userId) {
    if (userId !== this.userId && (await isStored(userId)))
      throw new Error("A user with that id exists. Choose another id.");
    const { ratings, events } = this.#draftRows();
    const store = async (kind, rows, left) => {
      await post(
        kind,
        rows.map((row) => ({ ...row, user_id: userId })),
      );
      this.discard();
      this.userId = userId;
      this.#setDraft(left);
    };
    const withEvents = this.draft.filter(({ types }) => types.length).map(({ item, types }) => ({ item, types }));
    if (ratings.length) await store("ratings", ratings, withEvents);
    try {
      if (events.length) await store("events", events, []);
    } catch (error) {
      throw ratings.length
        ? new Error(`The ratings are stored for ${userId}, but saving the events failed. ${error.message}`)
        : error;
    }
  }

  get #draftName() {
    return `draft.${this.userId ?? ""}`;
  }

  #setDraft(draft) {
    this.draft = draft;
    keep(this.#draftName, draft.length && draft);
  }

  #edit(item, change) {
    const { item_id, title, categories, metadata, stored_rating } = item;
    const before = this.drafted(item);
    const entry = { types: [], ...before, item: { item_id, title, categories, metadata, stored_rating }, ...change };
    const isEmpty = entry.rating === undefined && !entry.types.length;
    this.#setDraft([...this.draft.filter((other) => other !== before), ...(isEmpty ? [] : [entry])]);
  }

  #draftRows() {
    return {
      ratings: this.draft.flatMap(({ item: { item_id }, rating }) => (rating === undefined ? [] : { item_id, rating })),
      events: this.draft.flatMap(({ item: { item_id }, types }) => types.map((type) => ({ item_id, type }))),
    };
  }

  #stored(kind, query) {
    return get(path`users/${this.userId}/${kind}`, query);
  }
}
