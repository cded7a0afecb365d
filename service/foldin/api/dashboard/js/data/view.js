// The Data view: import and export.

import { download } from "../api.js";
import { h } from "../dom.js";
import { field, form, select } from "../forms.js";
import { card } from "../widgets.js";
import { importForm, KINDS } from "./import.js";

const FORMATS = { jsonl: "JSON Lines", parquet: "Parquet", csv: "CSV" };

export function dataView(signal) {
  return h("div.columns", card("Import", importForm(signal)), h("div", card("Export", exportForm())));
}

function exportForm() {
  const fields = [
    field("Data", select({ name: "kind" }, { ...KINDS, vectors: "Vectors" })),
    field("Format", select({ name: "format" }, FORMATS)),
    h(
      "p.hint",
      "JSON Lines and Parquet import back to identical data. The browser holds the whole file before it saves it, so use ",
      h("code", "foldin export"),
      " for very large ones.",
    ),
  ];
  return form(fields, h("button", "Download"), async ({ kind, format }) => {
    // A plain link could not carry the key.
    const href = URL.createObjectURL(await download(`admin/exports/${kind}`, { format }));
    h("a", { href, download: `${kind}.${format}` }).click();
    URL.revokeObjectURL(href);
  });
}
