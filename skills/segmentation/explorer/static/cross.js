// The segments crossed with one variable.

import { INK, fill, h, labelled, named, newest, panel, percent, plain, plot, soft, state, table, variableChoice } from "./parts.js";

const MARKS = { 1: ["high", " ▲"], 0: ["", ""], "-1": ["low", " ▼"] };
let variable = null;

function cell(own) {
  if (!own) return "–";
  const [shade, mark] = MARKS[own.mark ?? 0];
  return h("td", { class: shade }, h("b", {}, own.text + mark), own.index != null && h("span", { class: "soft" }, ` (${own.index})`),
    h("br"), h("span", { class: "soft" }, own.interval));
}

// A number's bands get darker as they rise. Levels have no order, and get colours of their own.
function distribution(element, crossed, segments) {
  const { lines, mean, adds_up: addsUp } = crossed, rows = [...segments.map(labelled), "All"];
  const shade = (n) => (mean ? `hsl(212 55% ${88 - (62 * n) / Math.max(lines.length - 1, 1)}%)` : INK[n % INK.length]);
  const traces = lines.map((line, n) => ({
    type: "bar", orientation: "h", name: plain(line.label), y: rows, marker: { color: shade(n) },
    x: [...segments.map((own) => line.by_segment[own.segment]?.rate), line.overall.rate],
    hovertemplate: "%{fullData.name}: %{x:.1%}<extra></extra>",
  }));
  const stacked = addsUp || crossed.kind === "mix";
  element.style.height = `${Math.max(200, 50 + rows.length * (stacked ? 28 : 10 + 8 * lines.length))}px`;
  return plot(element, traces, {
    barmode: stacked ? "stack" : "group", showlegend: true, legend: { traceorder: "normal" },
    xaxis: { tickformat: ".0%", automargin: true, fixedrange: true },
    yaxis: { autorange: "reversed", automargin: true, fixedrange: true, type: "category", ticksuffix: " " },
  });
}

export async function crossView(view) {
  const { segments, leading, variables, weighted } = state.overview, result = h("div");
  if (!variables.length) return fill(view, panel("This run has only texts, and no column to cross the segments with."));
  variable ??= leading[0] ?? variables[0].name;
  const draw = newest("cross", (crossed) => {
    const picture = h("div", { role: "img", "aria-label": `${crossed.label}, by segment` });
    const rows = [crossed.mean, ...crossed.lines].filter(Boolean).map((line) =>
      [line.label, ...segments.map((own) => cell(line.by_segment[own.segment])), cell(line.overall)]);
    const forms = variables.find((own) => own.name === crossed.name).group === "Forms the segments";
    fill(result, panel(h("h2", {}, crossed.label), picture), panel(
      h("div", { class: "scroll", tabindex: 0 }, table(["", ...segments.map(named), "All"], rows, "crosstab")),
      soft("Each cell has the figure, in brackets its index (everyone is 100), and its 95% interval. ▲ and ▼ differ from the other segments beyond chance.",
        forms && " This helped to form the segments, so differences are to be expected.",
        weighted && " The figures are weighted.", crossed.blank > 0 && ` ${percent(crossed.blank)} have no value, and are left out.`)));
    return distribution(picture, crossed, segments);
  });
  fill(view, h("div", { class: "controls" }, variableChoice("Cross with", variable, (name) => draw({ variable: (variable = name) }))), result);
  await draw({ variable });
}
