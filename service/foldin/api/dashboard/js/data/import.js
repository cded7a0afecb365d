// One file's way in: it is checked, corrected and then stored. This outlives the view, so leaving it loses nothing.

import { upload } from "../api.js";
import { refreshStats } from "../monitor.js";
import { keep, kept } from "../session.js";

const NAMES = {
  ratings: /rating|review/i,
  events: /event|order|purchase|click|view|transaction/i,
  items: /items|products|catalog|feed\b|movies|films|books/i,
};
const CHANGED = "The file has changed or moved since you chose it. Choose it again.";
const CUT_OFF = "Some or all of its rows may be stored. Importing it again is safe, and completes it.";

export const changes = new EventTarget();
const changed = () => changes.dispatchEvent(new Event("change"));

/** The chosen file's `FileImport`, until it is stored. */
export let current;

/** How the latest import ended: `{ name, report }` or `{ name, failure }`. */
export const latestOutcome = () => (current?.isStoring ? null : kept("import"));

export function choose(file) {
  current?.abandon();
  current = file && new FileImport(file);
  if (current) current.start();
  else changed();
}

class FileImport {
  /** As the route names them, but `columns` and `types` are Maps. */
  options = { columns: new Map(), types: new Map() };
  /** What the checks have learned of the file: its columns, and each type of event with what it is read as. */
  columns = [];
  types = new Map();
  /** The latest answer: a `report` or an `error`. While one is awaited, `sent` is the share that is uploaded. */
  report;
  error;
  sent;
  isStoring = false;
  #request;

  constructor(file) {
    this.file = file;
  }

  /** It is the first kind whose columns it has, of those that its name allows. Failing that, the likeliest. */
  async start() {
    const named = Object.keys(NAMES).find((kind) => NAMES[kind].test(this.file.name));
    const kinds = !named ? Object.keys(NAMES) : named === "items" ? [named, "ratings", "events"] : [named];
    let first;
    for (const kind of kinds) {
      this.kind = kind;
      if (!(await this.check()) || !this.#lacksColumns) return;
      first ??= { kind, error: this.error };
    }
    Object.assign(this, first);
    changed();
  }

  setKind(kind) {
    Object.assign(this, { kind, options: { columns: new Map(), types: new Map(), encoding: this.options.encoding } });
    this.types.clear();
    this.check();
  }

  /** Take a remedy's value for an option. */
  apply({ option, value }) {
    const position = (column) => (!/^\d+$/.test(column) && this.columns.indexOf(column) + 1) || column;
    if (option !== "columns") this.options[option] = value;
    else
      for (const [field, column] of value.split(",").map((pair) => pair.split("=")))
        this.options.columns.set(field, position(column));
    this.check();
  }

  /** False if a later request has replaced it. */
  check() {
    return this.#send({ dry_run: true });
  }

  async store() {
    const { name } = this.file;
    const askFirst = (event) => event.preventDefault();
    this.isStoring = true;
    keep("import", { name, failure: `The page was closed while it was imported. ${CUT_OFF}` });
    addEventListener("beforeunload", askFirst);
    await this.#send({});
    removeEventListener("beforeunload", askFirst);
    const { report, error } = this;
    keep("import", report ? { name, report } : error.isPassing && { name, failure: `${error.message} ${CUT_OFF}` });
    if (report) current = undefined;
    this.isStoring = false;
    changed();
    changes.dispatchEvent(new CustomEvent("ended", { detail: { name, report } }));
    await Promise.allSettled([refreshStats()]);
  }

  abandon() {
    this.#request?.abort();
  }

  /** Ratings on the wrong scale are ratings all the same. */
  get #lacksColumns() {
    const { remedies = [], cause } = this.error?.problem ?? {};
    const options = remedies.map(({ option }) => option);
    return options.includes("columns") && !options.includes("type") && !/outside the scale/.test(cause);
  }

  async #send(extra) {
    this.abandon();
    const { signal } = (this.#request = new AbortController());
    const pairs = (map) => [...map].map((pair) => pair.join("=")).join(",");
    const query = { ...this.options, columns: pairs(this.options.columns), types: pairs(this.options.types), ...extra };
    const onProgress = (share) => {
      this.sent = share;
      changes.dispatchEvent(new Event("progress"));
    };
    this.sent = 0;
    changed();
    const sending = upload(`admin/imports/${this.kind}`, query, this.file, onProgress, signal);
    const [{ value: report, reason }] = await Promise.allSettled([sending]);
    // To a browser, a file that it can no longer read is a network error like any other.
    const isUnreadable =
      reason?.status === 0 &&
      (await this.file
        .slice(0, 1)
        .arrayBuffer()
        .then(
          () => false,
          () => true,
        ));
    if (signal.aborted) return false;
    Object.assign(this, { report, error: isUnreadable ? new Error(CHANGED) : reason, sent: undefined });
    this.#learn(report ?? reason.problem);
    changed();
    return true;
  }

  #learn({ file_columns: listed, columns, types = {}, unknown_types: unknown = {} }) {
    if ((listed ?? columns)?.length) this.columns = listed ?? columns;
    if (listed) this.types.clear();
    for (const [name, type] of Object.entries(types)) this.types.set(name, type);
    for (const name of Object.keys(unknown)) this.types.set(name, undefined);
  }
}
