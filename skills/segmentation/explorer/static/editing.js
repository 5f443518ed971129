// The list of segments, the edits to them, and saving.

import { ask, badge, byId, count, fill, h, openDialog, percent, reporting, soft, state, token, track } from "./parts.js";

let undone = []; // the lists of edits that undoing goes back to
const SAVING = {
  paused: "The run waits in Prefect. Edits and the approval go to its form.",
  pending: "The run awaits a decision. Saving changes it in place.",
  finished: "Saving makes a new run. This one stays as it is.",
  rejected: "A rejected run cannot be revised.",
};
let redraw;

const ticked = () => [...document.querySelectorAll("#segments :checked")].map((box) => Number(box.value));
const segment = (number) => state.overview.segments.find((own) => own.segment === number);
const edit = (words, decision) => ({ words, decision: { by: "explorer", ...decision } });

// The edits are taken only if the server can make them all.
async function preview(edits, earlier = undone) {
  state.overview = await ask("overview", { edits: edits.map((own) => own.decision) });
  [state.edits, undone] = [edits, earlier];
  byId("status").textContent = "";
  drawSegments();
  reporting(redraw)();
}

const change = (edits) => preview(edits, [...undone, state.edits]);

export const takeSolution = (solution) => change(solution ? [edit(`Take solution ${solution}`, { action: "solution", solution })] : []);

function form(title, fields, made, ...notes) {
  const inputs = fields.map(([, attributes]) => h("input", { autocomplete: "off", ...attributes }));
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = reporting(async () => {
    await change([...state.edits, ...made(...inputs.map((input) => input.value.trim()))]);
    dialog.close();
  }, problem);
  const dialog = openDialog(title, false,
    h("form", { onsubmit: (event) => (event.preventDefault(), submit()) },
      fields.map(([label], n) => h("label", {}, label, inputs[n])), notes, problem,
      h("div", { class: "buttons" },
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button", { class: "primary" }, "Preview"))));
  inputs[0].select();
}

function rename() {
  const own = segment(ticked()[0]);
  form(`Rename segment ${own.segment}`, [["Name", { value: own.name, required: true, maxlength: 80 }]], (name) => [
    edit(`Rename ${own.segment} to “${name}”`, { action: "rename", segment: own.segment, name }),
  ]);
}

// The larger keeps its number, unless only a rule defines it. So the first here is the one that stays.
function merge() {
  const chosen = ticked().map(segment).sort((a, b) => a.only_rule - b.only_rule || b.size - a.size);
  const [kept, ...others] = chosen.map((own) => own.segment);
  const value = chosen.find((own) => own.named_by === "reviewer")?.name;
  form(`Merge segments ${ticked().join(", ")}`, [["Name (optional)", { value, maxlength: 80 }]], (name) =>
    others.map((other) => edit(`Merge ${kept} and ${other}`, { action: "merge", segment: kept, merge_with: other, name })));
}

function split() {
  const own = segment(ticked()[0]);
  form(`Split segment ${own.segment}`, [["Pieces", { type: "number", min: 2, max: 10, value: 2, required: true }]], (k) => [
    edit(`Split ${own.segment} in ${k}`, { action: "split", segment: own.segment, k: Number(k) }),
  ]);
}

export function featureList() {
  const rows = state.overview.variables.flatMap((variable) => variable.typed);
  return h("details", {}, h("summary", { class: "soft" }, "The features that a condition can use"),
    h("div", { class: "scroll", style: "max-height: 200px", tabindex: 0 },
      h("table", {}, rows.map(([name, label]) => h("tr", {}, h("td", {}, h("code", {}, name)), h("td", {}, label))))));
}

export function ruleForm(name = "", condition = "", note = "") {
  const fields = [
    ["Name", { value: name, required: true, maxlength: 80, pattern: "[^=]*", title: "A name with no = in it" }],
    ["Condition", { value: condition, placeholder: state.overview.example }],
  ];
  const made = (called, met) => [
    edit(met ? `“${called}” is ${met}` : `Drop the rule of “${called}”`, { action: "rule", rules: [`${called}=${met}`] }),
  ];
  form("A segment by rule", fields, made, note && h("p", {}, note),
    soft("Whoever meets the condition is in this segment. Under a segment's own name it replaces that segment, whose " +
      "other members go to the nearest one. With no condition, its rule is dropped."),
    featureList());
}

async function save(approve) {
  const pending = state.overview.status === "pending";
  document.querySelector("aside").inert = true;
  byId("status").textContent = "Saving. The personas and the report are being written …";
  try {
    const { run } = await ask("save", { approve });
    const done = pending ? (approve ? "Approved." : "The edits are made. The run awaits approval.") : `Saved as ${run}.`;
    sessionStorage.setItem("status", done);
    state.edits = [];
    history.replaceState(null, "", `../${encodeURIComponent(run)}/explore?token=${token}`);
    location.reload();
  } finally {
    document.querySelector("aside").inert = false;
    if (state.edits.length || !sessionStorage.getItem("status")) byId("status").textContent = "";
  }
}

function enable() {
  const chosen = ticked().length, edited = state.edits.length > 0, { status, paused } = state.overview;
  const pending = status === "pending", live = byId("live").checked;
  byId("rename").disabled = byId("split").disabled = chosen !== 1;
  byId("merge").disabled = chosen < 2;
  byId("rule").disabled = chosen > 1;
  byId("undo").disabled = !undone.length;
  byId("save").disabled = !(edited || live) || status === "rejected";
  byId("save").textContent = pending ? "Send the edits" : "Save as a revision";
  byId("approve").hidden = !pending;
  byId("approve").disabled = edited;
  byId("live-label").hidden = pending;
  byId("saving").textContent = SAVING[paused ? "paused" : status] ?? SAVING.finished;
}

function drawSegments() {
  const { segments, title, standing, run } = state.overview, largest = Math.max(...segments.map((own) => own.share));
  document.title = byId("title").textContent = title;
  fill(byId("standing"), state.edits.length ? `A preview of your edits to ${run}. Nothing is saved yet. ` : `${run}. ${standing} `,
    h("a", { href: `report.html?token=${token}` }, state.edits.length ? "The saved report" : "The report"));
  fill(byId("segments"), h("legend", { hidden: true }, "Segments"), segments.map((own) =>
    h("label", { class: "segment" },
      h("input", { type: "checkbox", value: own.segment, disabled: own.segment < 0, onchange: enable }),
      badge(own), h("b", {}, own.name), track([{ ...own, share: own.share / largest }]),
      h("span", { class: "soft figure" }, `${count(own.size)} · ${percent(own.share)}`))));
  fill(byId("edits"), state.edits.map((own) => h("li", {}, own.words)));
  enable();
}

export async function startEditing(drawView) {
  redraw = drawView;
  Object.entries({
    rename, merge, split,
    rule: () => ruleForm(...ticked().flatMap((n) => [segment(n).name, segment(n).rule ?? ""])),
    undo: () => preview(undone.at(-1), undone.slice(0, -1)),
    save: () => save(byId("live").checked),
    approve: () => save(true),
    live: enable,
  }).forEach(([id, work]) => byId(id).addEventListener("click", reporting(work)));
  addEventListener("beforeunload", (event) => state.edits.length && event.preventDefault());
  await preview([]);
  byId("status").textContent = sessionStorage.getItem("status") ?? "";
  sessionStorage.removeItem("status");
}
