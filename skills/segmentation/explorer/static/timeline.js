// The segments' sizes month by month, and the moves into one month.

import { ask, choice, fill, flows, h, labelled, panel, plot, reporting, soft, state } from "./parts.js";

const NEW = { segment: -2, name: "New", colour: "#b8bec6" };
const NONE = { segment: -1, name: "In no segment", colour: "#b8bec6" };

export async function timelineView(view) {
  const { months, notes } = await ask("timeline");
  if (!months.length) return fill(view, panel(notes));
  const segments = [...state.overview.segments.filter((own) => own.segment >= 0), ...(months.some((month) => month.sizes[-1]) ? [NONE] : [])];
  const picture = h("div", { style: "height: 250px", role: "img", "aria-label": "The segments' sizes by month" }), diagram = h("div");
  const drawSizes = (norm) => plot(picture, segments.map((own) => ({
    type: "bar", name: labelled(own), marker: { color: own.colour },
    x: months.map((month) => month.as_of), y: months.map((month) => month.sizes[own.segment] ?? 0),
  })), {
    barmode: "stack", barnorm: norm, hovermode: "x unified", hoverlabel: { namelength: -1 },
    xaxis: { type: "category", automargin: true, fixedrange: true },
    yaxis: { automargin: true, fixedrange: true, tickformat: norm ? ".0%" : ",d" },
  });
  const drawMoves = (at) => {
    const { moves, joined } = months[at];
    const links = Object.entries({ ...moves, [NEW.segment]: joined }).flatMap(([was, row]) =>
      Object.entries(row).map(([now, n]) => [Number(was), Number(now), n]));
    return flows(diagram, [...segments, NEW], segments, links, `${months[at - 1].as_of} ↓ ${months[at].as_of} →`);
  };
  const steps = months.slice(1).map((month, n) => [n + 1, `${months[n].as_of} to ${month.as_of}`]);
  fill(view,
    panel(h("div", { class: "controls" }, h("h2", {}, "Sizes"), choice("As", [["", "counts"], ["fraction", "shares"]], "", drawSizes)), picture, soft(notes.join(" "))),
    panel(h("div", { class: "controls" }, h("h2", {}, "Moves"), choice("From", steps, months.length - 1, reporting(drawMoves))), diagram));
  await Promise.all([drawSizes(""), drawMoves(months.length - 1)]);
}
