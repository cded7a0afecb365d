export type Id = string | number;

/** Any option of a list route. */
export interface ListOptions {
  placement?: string;
  n?: number;
  items?: Id[];
  filter?: string;
  cursor?: string | null;
  details?: boolean;
  explain?: boolean;
  [option: string]: unknown;
}

export interface Item {
  item_id: string;
  score: number;
  predicted_rating: number | null;
  source: "personal" | "together" | "pinned" | "popular";
  title?: string | null;
  description?: string;
  categories?: string[];
  metadata?: Record<string, unknown>;
  because?: { item_id: string; weight: number; title?: string | null }[];
}

export interface List {
  items: Item[];
  strategy: string;
  model_version: number | null;
  list_id: string;
  variant?: string | null;
  next: string | null;
}

export interface Settings {
  /** Where foldin is. By default, where this module came from. */
  url?: string;
  /** Your route that answers with a token. By default `/foldin-token`, unless there is a public key. */
  tokenUrl?: string;
  /** For visitors who get no token. */
  publicKey?: string;
}

export class FoldinError extends Error {
  status: number;
  code?: string;
}

export class Foldin {
  constructor(settings?: Settings);
  list(options?: ListOptions): Promise<List>;
  /** Several lists, with no item twice. */
  page(rows: ListOptions[]): Promise<List[]>;
  rate(itemId: Id, rating: number, more?: { list_id?: string }): Promise<void>;
  event(itemId: Id, type: string, more?: { list_id?: string; value?: number }): Promise<void>;
  /** Report an impression. They are sent in batches. */
  shown(itemId: Id, listId: string): void;
  /** Any route that the visitor may call: a POST if there is a body. */
  request<Answer = unknown>(path: string, body?: unknown): Promise<Answer>;
}

/** The client that the elements use. Its settings are the `data-` attributes of the script tag. */
export const foldin: Foldin;

export class FoldinList extends HTMLElement {
  /** The cursor of the following page, if there may be one. */
  next: string | null;
  refresh(): Promise<void>;
  /** Add the following page. */
  more(): Promise<void>;
}

declare global {
  interface HTMLElementTagNameMap {
    "foldin-list": FoldinList;
  }
  interface HTMLElementEventMap {
    "foldin-load": CustomEvent<List>;
    "foldin-error": CustomEvent<Error>;
  }
}
