// Importing a file that is dropped on the page or chosen.

import { upload } from "../api.js";
import { fill, h } from "../dom.js";
import { percent, size } from "../format.js";
import { checkbox, field, foldedOptions, form, select } from "../forms.js";
import { refreshStats, stats } from "../monitor.js";
import { notice, toast } from "../widgets.js";
import { importReport } from "./report.js";

export const KINDS = { ratings: "Ratings", events: "Events", items: "Items" };
const FORMATS = "CSV or other delimited text, JSON, JSON Lines, Parquet or xlsx, plain or gzipped";
const DATE_ORDERS = { "": "From the file", dmy: "Day first", mdy: "Month first" };
const ZEROS = { "": "Ask if unclear", ratings: "Are the lowest rating", events: "Are views", skip: "Are left out" };

export function importForm(signal) {
  const outcome = h("div", { role: "status" });
  const types = Object.fromEntries(Object.keys(stats.event_weights).map((type) => [type, type]));
  const type = field("Event type", select({ name: "type" }, { "": "From a column of the file", ...types }));
  const kind = select({ name: "kind", required: true, onchange: showType }, { "": "Choose…", ...KINDS });

  function showType() {
    type.hidden = type.control.disabled = kind.value !== "events";
  }

  async function submit({ file, kind, ...query }) {
    const showProgress = (share) => fill(outcome, progress(share));
    showProgress(0);
    try {
      const report = await upload(`admin/imports/${kind}`, query, file, showProgress);
      // The other views start from the stats. If reading them fails, the import has still succeeded.
      await Promise.allSettled([refreshStats()]);
      fill(outcome, importReport(file.name, report));
      if (signal.aborted) toast(`${file.name} is imported.`);
    } catch (error) {
      fill(outcome);
      throw error;
    }
  }

  showType();
  const fields = [dropZone(signal), h("div.grid", field("The file holds", kind), type), readingOptions()];
  return [form(fields, h("button.primary", "Import"), submit), outcome];
}

function dropZone(signal) {
  const [name, detail] = [h("strong"), h("span.hint")];
  const input = h("input", {
    type: "file",
    name: "file",
    required: true,
    "aria-label": "File to import",
    onchange: showFile,
  });
  const zone = h("div.drop", name, detail, input);

  function showFile() {
    const [file] = input.files;
    fill(name, file?.name ?? "Drop a file here, or choose one");
    fill(detail, file ? size(file.size) : FORMATS);
  }

  // The whole page takes the drop: after a near miss, the browser would leave the dashboard to open the file.
  function onDrag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type !== "drop") return;
    if (event.dataTransfer.files.length !== 1) return toast("Drop one file at a time.", "warn");
    input.files = event.dataTransfer.files;
    showFile();
  }

  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, { signal });
  showFile();
  return zone;
}

function readingOptions() {
  return foldedOptions(
    field(
      "Columns, if they are not found by name",
      h("input", { name: "columns", placeholder: "Like user_id=CustomerID,item_id=2" }),
    ),
    field("Other names for kinds of event", h("input", { name: "types", placeholder: "Like addtocart=cart,search=" })),
    h(
      "div.grid",
      field("Whose feedback, if the file does not say", h("input", { name: "user" })),
      field("Ratings of 0", select({ name: "zeros" }, ZEROS)),
      field("Encoding", h("input", { name: "encoding", placeholder: "Detected" })),
      field("Dates like 01/02/2024", select({ name: "date_order" }, DATE_ORDERS)),
    ),
    checkbox("Store nothing if any row is bad", h("input", { name: "strict", value: "true" })),
  );
}

function progress(share) {
  const sending = share < 1;
  const label = sending ? `Uploading: ${percent(share)}` : "Checking and storing the rows…";
  return notice("info", h("strong", label), h("progress", { "aria-label": "Import", value: sending && share }));
}
