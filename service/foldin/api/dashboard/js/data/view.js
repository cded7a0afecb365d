// The Data view: import and export.

import { viewName } from "../address.js";
import { download } from "../api.js";
import { fill, h } from "../dom.js";
import { percent, size } from "../format.js";
import { actionButton, field, form, select } from "../forms.js";
import { card, header, hint, notice, toast } from "../widgets.js";
import { changes, choose, current, latestOutcome } from "./import.js";
import { KINDS, pickers, remedies } from "./pickers.js";
import { importReport, summary } from "./report.js";

const READ = "CSV or other delimited text, JSON, JSON Lines, Parquet or xlsx, plain or gzipped";
const WRITTEN = { jsonl: "JSON Lines", parquet: "Parquet", csv: "CSV" };
const EXPORTS = { ...KINDS, vectors: "Vectors", results: "Results by day", credits: "Clicks and purchases from lists" };

changes.addEventListener("ended", ({ detail: { name, report } }) => {
  const [tone, text] = report ? summary(name, report) : ["bad", `The import of ${name} failed.`];
  if (viewName() !== "data") toast(`${text} The report is under Data.`, tone);
});

export function dataView(signal) {
  const [zone, steps, outcome, progress] = [dropZone(signal), h("div.stack"), h("div"), h("div", { role: "status" })];
  const drawProgress = () => fill(progress, current?.sent !== undefined && progressBar(current));

  function draw() {
    zone.show(current);
    fill(steps, current && [!current.isStoring && pickers(current), progress, answer(current)]);
    fill(outcome, latestOutcome() && card("Latest import", outcomeOf(latestOutcome())));
    drawProgress();
  }

  changes.addEventListener("change", draw, { signal });
  changes.addEventListener("progress", drawProgress, { signal });
  draw();
  return [
    header("Data", { lead: "Bring files in, and take everything out again." }),
    card("Import", zone, steps),
    outcome,
    card("Export", exportForm()),
  ];
}

function answer(chosen) {
  const { file, report, error, sent } = chosen;
  const cancel = actionButton("button.quiet", "Cancel", () => choose());
  if (sent !== undefined) return !chosen.isStoring && h("div.row", cancel);
  if (report) {
    const store = actionButton("button.primary", "Import", () => chosen.store());
    const buttons = h("div.row", store, cancel, hint("Nothing is stored until you import."));
    return h("div.stack.answer", importReport(file.name, report), remedies(chosen, report.remedies), buttons);
  }
  return h(
    "div.stack.answer",
    notice("bad", error.problem?.cause ?? error.message),
    remedies(chosen, error.problem?.remedies),
    h("div.row", error.isPassing && actionButton("button", "Try again", () => chosen.check()), cancel),
  );
}

function outcomeOf({ name, report, failure }) {
  return report ? importReport(name, report) : notice("warn", `The import of ${name} did not finish. ${failure}`);
}

function progressBar({ sent, isStoring }) {
  const label = sent < 1 ? `Uploading: ${percent(sent)}` : isStoring ? "Storing the rows…" : "Checking the rows…";
  return notice("info", h("strong", label), h("progress", { "aria-label": "Import", value: sent < 1 && sent }));
}

function dropZone(signal) {
  const [name, detail] = [h("strong"), h("span.hint")];
  function onchange() {
    choose(input.files[0]);
    // Or choosing the same file again, once it is mended, would not count as a change.
    input.value = "";
  }
  const input = h("input", { type: "file", "aria-label": "File to import", title: "", onchange });
  const zone = h("div.drop", name, detail, input);

  function show(chosen) {
    fill(name, chosen?.file.name ?? "Drop a file here, or choose one");
    fill(detail, chosen ? `${size(chosen.file.size)} · Drop or choose another` : READ);
    zone.classList.toggle("chosen", Boolean(chosen));
    input.disabled = Boolean(chosen?.isStoring);
  }

  // The whole page takes the drop: after a near miss, the browser would leave the dashboard to open the file.
  function onDrag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type !== "drop") return;
    if (input.disabled || event.dataTransfer.files.length !== 1) toast("Import one file at a time.", "warn");
    else choose(event.dataTransfer.files[0]);
  }

  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, { signal });
  return Object.assign(zone, { show });
}

function exportForm() {
  const fields = [
    h(
      "div.grid",
      field("Data", select({ name: "kind" }, EXPORTS)),
      field("Format", select({ name: "format" }, WRITTEN)),
    ),
    hint(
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
