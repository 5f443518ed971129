// The map, the members that are selected on it or by a filter, and one entity's page.

import { featureList, ruleForm } from "./editing.js";
import { INK, ask, badge, choice, count, fill, h, labelled, named, newest, openDialog, panel, plain, plot, reporting, send, soft, state, table, variableChoice } from "./parts.js";

const PAGE = 50, COLUMNS = 5, TYPING_MS = 200;
const selection = { segment: null, where: "", search: "", lasso: [], sort: null, descending: true, offset: 0 };
let colouredBy = "";

async function entityPage(entity) {
  const own = await ask("entity", { entity });
  const months = own.months.map((month) => h("li", { title: month.name }, badge(month), month.as_of.slice(0, 7)));
  const dialog = openDialog(own.id, true,
    own.sentences.map((sentence) => h("p", {}, sentence)),
    own.texts.map((text) => h("blockquote", { dir: "auto" }, text)),
    own.rows.length > 0 && table(own.columns, own.rows),
    (own.previous || months.length > 0) && [h("h3", {}, "Where it was before"), h("p", {}, own.previous), h("ol", { class: "months" }, months)],
    own.figures.length > 0 && h("details", {}, h("summary", {}, "All its figures"), table(["Feature", "Value"], own.figures)),
    h("div", { class: "buttons" }, h("button", { autofocus: true, onclick: () => dialog.close() }, "Close")));
}

// A trace for each colour. Each knows its dots' rows, to show which of them are selected.
function traces(dots) {
  const places = dots.rows.map((_, n) => n), size = Math.min(9, Math.max(4, 250 / Math.sqrt(places.length)));
  const trace = (name, own, marker) => ({
    type: "scatter", mode: "markers", name, rows: own.map((n) => dots.rows[n]),
    x: own.map((n) => dots.x[n]), y: own.map((n) => dots.y[n]), customdata: own.map((n) => dots.ids[n]),
    text: own.map((n) => plain(dots.ids[n] + (dots.words ? `: ${dots.words[n]}` : ""))), hovertemplate: "%{text}<extra></extra>",
    marker: { size, opacity: 0.7, ...marker }, unselected: { marker: { opacity: 0.08 } },
  });
  if (dots.ranks) {
    const known = places.filter((n) => dots.ranks[n] >= 0).sort((a, b) => dots.ranks[a] - dots.ranks[b]);
    const ticks = known.length ? [0.05, 0.25, 0.5, 0.75, 0.95].map((at) => known[Math.floor(at * known.length)]) : [];
    const colorbar = { thickness: 12, outlinewidth: 0, tickvals: ticks.map((n) => dots.ranks[n]), ticktext: ticks.map((n) => plain(dots.words[n])) };
    return [trace("", places.filter((n) => dots.ranks[n] < 0), { color: "#b8bec6" }),
      trace("", known, { color: known.map((n) => dots.ranks[n]), colorscale: "Viridis", colorbar })];
  }
  if (dots.words) {
    return [...new Set(dots.words)].sort().map((level, at) =>
      trace(plain(level || "(blank)"), places.filter((n) => dots.words[n] === level), { color: level ? INK[at % INK.length] : "#b8bec6" }));
  }
  return state.overview.segments.map((own) => trace(labelled(own), places.filter((n) => dots.segments[n] === own.segment), { color: own.colour }));
}

export async function membersView(view, linked) {
  const { segments, leading, variables, entities, example } = state.overview;
  if (linked) Object.assign(selection, { segment: Number(linked), where: "", search: "", lasso: [] });
  if (!segments.some((own) => own.segment === selection.segment)) selection.segment = null;
  selection.offset = 0;
  const map = h("div", { class: "map", role: "img", "aria-label": "A map of the entities" });
  const caption = h("span", { class: "soft" }), found = h("b", { role: "status" });
  const list = h("div", { class: "scroll members", tabindex: 0 });
  const columns = () => [...new Set([colouredBy, ...leading.slice(0, COLUMNS)].filter(Boolean))];
  const asked = () => ({ selection: { ...selection, columns: columns() } });
  const select = (changes) => {
    Object.assign(selection, { offset: 0 }, changes);
    found.textContent = "…";
    return drawMembers(asked());
  };
  const button = (label, work) => h("button", { onclick: reporting(work) }, label);
  const [previous, next] = [["Previous", -PAGE], ["Next", PAGE]].map(([label, step]) => button(label, () => select({ offset: selection.offset + step })));
  const clear = button("Clear the lasso", () => (Plotly.relayout(map, { selections: [] }), select({ lasso: [] })));

  function heading(label, name) {
    const sorted = selection.sort === name;
    return h("button", { class: "plain", "data-sort": name, onclick: () => select({ sort: name, descending: !(sorted && selection.descending) }) },
      label, sorted && (selection.descending ? " ↓" : " ↑"));
  }

  const drawMembers = newest("members", (page) => {
    const last = selection.offset + page.members.length, focused = document.activeElement.dataset.sort;
    found.textContent = `${count(page.count)} ${entities}`;
    const headings = columns().map((name) => heading(variables.find((own) => own.name === name).label, name));
    fill(list, table(["Id", heading("Segment", "segment"), heading("Confidence", "confidence"), ...(page.has_text ? ["What they wrote"] : []), ...headings],
      page.members.map((own) => [
        h("td", {}, h("button", { class: "plain", onclick: reporting(() => entityPage(own.id)) }, own.id)),
        named({ ...own, name: own.persona }), own.confidence,
        ...(page.has_text ? [h("td", { class: "text", dir: "auto" }, own.text.slice(0, 240))] : []), ...own.cells])));
    [...list.querySelectorAll("[data-sort]")].find((own) => own.dataset.sort === focused)?.focus();
    previous.disabled = !selection.offset;
    next.disabled = last >= page.count;
    clear.hidden = !selection.lasso.length;
    const chosen = new Set(page.dots);
    if (map.isConnected && map.data) {
      return Plotly.restyle(map, { selectedpoints: map.data.map((own) => own.rows.flatMap((row, n) => (chosen.has(row) ? [n] : []))) });
    }
  });

  const drawMap = newest("dots", async (dots) => {
    const fresh = !map.data, hidden = { visible: false };
    caption.textContent = [`${count(dots.rows.length)} of ${count(dots.everyone)} are drawn. A lasso takes all who lie in it.`, ...dots.directions].join(" ");
    await plot(map, traces(dots), { dragmode: "lasso", showlegend: !dots.ranks, legend: { itemsizing: "constant", y: 0.5 }, xaxis: hidden, yaxis: hidden, uirevision: 1 },
      { scrollZoom: true, displayModeBar: true, displaylogo: false, modeBarButtons: [["lasso2d", "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]] });
    if (fresh) {
      map.on("plotly_selected", (event) => event?.lassoPoints && select({ lasso: event.lassoPoints.x.map((x, n) => [x, event.lassoPoints.y[n]]) }));
      map.on("plotly_deselect", () => select({ lasso: [] }));
      map.on("plotly_click", reporting((event) => entityPage(event.points[0].customdata)));
    }
    await drawMembers(asked());
  });

  async function download() {
    const link = h("a", { href: URL.createObjectURL(await (await send("download", asked())).blob()), download: "members.csv" });
    link.click();
    URL.revokeObjectURL(link.href);
  }

  async function toRule() {
    const rule = await ask("rule", asked());
    ruleForm("", rule.condition, `${count(rule.met)} meet this condition. It takes ${rule.recall} of your selection, and ${rule.precision} of those whom it takes are in it.`);
  }

  let typing;
  const search = h("input", { type: "search", size: 12, value: selection.search,
    oninput: () => (clearTimeout(typing), (typing = setTimeout(() => select({ search: search.value }), TYPING_MS))) });
  const where = h("input", { value: selection.where, placeholder: example, onchange: () => select({ where: where.value }) });
  const help = () => openDialog("A filter is a condition in SQL", false, soft(`Such as: ${example}`), featureList()).querySelector("details").toggleAttribute("open");
  fill(view,
    panel(h("div", { class: "controls" },
      variableChoice("Colour by", colouredBy, (name) => drawMap({ variable: (colouredBy = name) || null }), "Segment"), clear), map, caption),
    panel(
      h("div", { class: "controls" },
        choice("Segment", [["", "All"], ...segments.map((own) => [own.segment, `${own.segment}: ${own.name}`])], selection.segment,
          (value) => select({ segment: value === "" ? null : Number(value) })),
        h("label", {}, "Search", search), h("label", { class: "wide" }, "Filter", where), button("Features", help)),
      h("div", { class: "controls" }, found, button("Download", download), button("Make a rule", toRule), h("span", { class: "wide" }), previous, next),
      list));
  clear.hidden = true;
  await drawMap({ variable: colouredBy || null });
}
