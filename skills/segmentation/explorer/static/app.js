// The tabs. The address's fragment names the one that is shown, as in #members=2.

import { compareView } from "./compare.js";
import { crossView } from "./cross.js";
import { startEditing } from "./editing.js";
import { membersView } from "./members.js";
import { byId, count, fill, h, named, reporting, soft, state } from "./parts.js";
import { timelineView } from "./timeline.js";

function segmentsView(view) {
  const { verdict, segments } = state.overview;
  fill(view, h("p", { class: "panel" }, verdict), h("div", { class: "cards" }, segments.filter((own) => own.segment >= 0).map((own) =>
    h("article", { class: "panel", colour: own.colour },
      h("h2", {}, named(own)), h("p", {}, own.tagline), h("ul", {}, own.traits.map((trait) => h("li", {}, trait))),
      soft(own.only_rule ? `Rule: ${own.rule}` : `Rule of thumb: ${own.short_rule}. Stability ${own.stability.toFixed(2)}.`,
        !own.trusted && " Not to be trusted: it dissolves when the data is resampled."),
      h("a", { href: `#members=${own.segment}` }, `List the ${count(own.size)} members`)))));
}

const VIEWS = {
  segments: ["Segments", segmentsView],
  compare: ["Compare", compareView],
  cross: ["Cross", crossView],
  members: ["Map and members", membersView],
  timeline: ["Over time", timelineView],
};

async function drawView() {
  const [wanted, segment] = location.hash.slice(1).split("=");
  const offered = Object.keys(VIEWS).filter((key) => key !== "timeline" || state.overview.has_timeline);
  const shown = offered.includes(wanted) ? wanted : "segments", view = h("div");
  if (!byId("tabs").children.length) fill(byId("tabs"), offered.map((key) => h("a", { href: `#${key}` }, VIEWS[key][0])));
  for (const tab of byId("tabs").children) tab.ariaCurrent = tab.hash === `#${shown}` ? "page" : null;
  if (segment) history.replaceState(null, "", `#${shown}`);
  document.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  fill(byId("view"), state.overview.warnings.map((text) => h("p", { class: "warning" }, text)), view);
  await VIEWS[shown][1](view, segment);
}

addEventListener("hashchange", reporting(drawView));
reporting(startEditing)(drawView);
