// What an import would do, or did.

import { h } from "../dom.js";
import { asText, count, counted } from "../format.js";
import { figures, hint, notice, table } from "../widgets.js";
import { FIELDS } from "./pickers.js";

const SHOWN_LINES = 5;
const SHOWN_CHARACTERS = 120;

export const rowsOf = ({ accepted, kind }) => counted(accepted, kind.slice(0, -1));

/** A tone and a sentence. */
export function summary(name, report) {
  const bad = report.skipped - report.left_out;
  const done = `${report.dry_run ? "Ready to import" : "Imported"} ${rowsOf(report)} from ${name}.`;
  if (!bad) return [report.accepted ? "good" : "warn", done];
  return [
    "warn",
    `${done} ${counted(bad, "row")} ${report.dry_run ? "would be" : bad === 1 ? "was" : "were"} skipped.`,
  ];
}

export function importReport(name, report) {
  const counts = {
    Rows: report.rows,
    ...(report.kind !== "items" && { Users: report.users }),
    Items: report.items,
    ...(!report.dry_run && { "New or changed": report.changed }),
    Duplicates: report.duplicates,
    Skipped: report.skipped,
    ...(report.hidden && { Hidden: report.hidden }),
  };
  const readAs = [report.format, report.encoding, report.rating_scale && `on the scale ${report.rating_scale}`];
  return [
    notice(...summary(name, report)),
    figures(Object.fromEntries(Object.entries(counts).map(([label, value]) => [label, count(value)]))),
    report.first_rows.length > 0 && [h("h3", "The first rows, as read"), firstRows(report)],
    report.skipped > 0 &&
      table(["Skipped because", "Rows", "Lines", "Example"], report.skipped_by_cause.map(skippedRow)),
    h(
      "div",
      hint(`Read as ${readAs.filter(Boolean).join(", ")}.`),
      report.notes.map((note) => hint(note)),
    ),
  ];
}

function firstRows({ first_rows: rows, kind }) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  const cells = rows.map((row) => names.map((name) => shortened(cellText(row[name] ?? ""))));
  return table(
    names.map((name) => (name === "metadata" ? "Fields" : (FIELDS[kind][name] ?? name))),
    cells,
  );
}

const shortened = (text) => text.slice(0, SHOWN_CHARACTERS) + (text.length > SHOWN_CHARACTERS ? "…" : "");

function cellText(cell) {
  if (typeof cell !== "object") return String(cell);
  return (Array.isArray(cell) ? cell : Object.entries(cell).map(([name, value]) => `${name}: ${asText(value)}`)).join(
    " · ",
  );
}

function skippedRow(skipped) {
  const lines = skipped.lines.slice(0, SHOWN_LINES).join(", ") + (skipped.lines.length > SHOWN_LINES ? ", …" : "");
  return [skipped.cause, count(skipped.count), lines, h("code", skipped.example)];
}
