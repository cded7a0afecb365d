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
      "Rating scale": report.rating_scale ?? null,
    }),
    report.notes.map((note) => notice("info", note)),
    report.skipped > 0 &&
      table(["Skipped because", "Rows", "Lines", "Example"], report.skipped_by_cause.map(skippedRow)),
  );
}

function skippedRow(skipped) {
  const lines = skipped.lines.slice(0, SHOWN_LINES).join(", ") + (skipped.lines.length > SHOWN_LINES ? ", …" : "");
  return [skipped.cause, count(skipped.count), lines, h("code", skipped.example)];
}
