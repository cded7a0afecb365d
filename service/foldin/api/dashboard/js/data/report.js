// What an import did.

import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { facts, figures, notice, table } from "../widgets.js";

const SHOWN_LINES = 5;

export function importReport(fileName, report) {
  const columns = Object.entries(report.columns).map(([name, source]) => h("div", h("code", name), ` from ${source}`));
  return h(
    "div.stack",
    notice(
      report.skipped ? "warn" : "good",
      `Imported ${counted(report.accepted, report.kind.slice(0, -1))} from ${fileName}.`,
    ),
    figures({
      Rows: count(report.rows),
      "New or changed": count(report.changed),
      Duplicates: count(report.duplicates),
      Skipped: count(report.skipped),
    }),
    facts({
      "Read as": [report.format, report.encoding].filter(Boolean).join(", "),
      Columns: columns,
      Holds: [report.users && counted(report.users, "user"), counted(report.items, "item")].filter(Boolean).join(", "),
      "Rating scale": report.rating_scale ?? null,
    }),
    report.first_rows.length > 0 && firstRows(report.first_rows),
    report.notes.map((note) => notice("info", note)),
    report.skipped > 0 &&
      table(["Skipped because", "Rows", "Lines", "Example"], report.skipped_by_cause.map(skippedRow)),
  );
}

function firstRows(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  const shown = (cell) => (typeof cell === "object" ? JSON.stringify(cell) : String(cell));
  const cells = rows.map((row) => names.map((name) => shown(row[name] ?? "")));
  return table(names, cells);
}

function skippedRow(skipped) {
  const lines = skipped.lines.slice(0, SHOWN_LINES).join(", ") + (skipped.lines.length > SHOWN_LINES ? ", …" : "");
  return [skipped.cause, count(skipped.count), lines, h("code", skipped.example)];
}
