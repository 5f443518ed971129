// The run's solutions side by side, and who goes where between two of them.

import { takeSolution } from "./editing.js";
import { choice, fill, flows, h, named, newest, panel, percent, reporting, soft, state, track, variableChoice } from "./parts.js";

const KINDS = { natural: "Natural groups", reproducible: "A dependable cut", constructive: "One cut of many" };
let variable = "";
const pair = [0, 1];

const called = (own, place) => `Solution ${place}: ${own.segments?.length ?? ""} segments`;

function card(own, place, taken) {
  const title = h("h2", {}, called(own, place));
  if (own.problem) return panel(title, soft(own.problem));
  const rows = own.segments.map((each) =>
    h("li", {}, named(each), h("p", {}, h("span", { class: "soft" }, `${percent(each.share)} of all`), h("b", {}, each.rate ?? ""))));
  return h("section", { class: "panel", "aria-label": `Solution ${place}` }, title,
    h("span", {}, `By ${own.view}. ${KINDS[own.structure]}.`),
    h("span", {}, "Stability ", h("b", {}, own.stability.toFixed(2))),
    own.explained != null && h("span", {}, "Explains ", h("b", {}, percent(own.explained)), " of the variance in the bold figure"),
    h("p", {}, track(own.segments)), h("ul", {}, rows), soft(own.why),
    h("button", { disabled: place === taken, onclick: reporting(() => takeSolution(place)) },
      place === taken ? "In use" : `Take solution ${place}`));
}

export async function compareView(view) {
  const [heading, cards, choices, diagram] = [soft(), h("div", { class: "solutions" }), h("div", { class: "controls" }), h("div")];
  const taken = state.edits[0]?.decision.solution ?? 0, lower = panel(h("h2", {}, "Who goes where"), choices, diagram);
  const drawMoves = newest("moves", async (moves) => {
    await flows(diagram, moves.from, moves.to, moves.links, `Solution ${pair[0]} ↓ Solution ${pair[1]} →`);
    if (moves.estimated) diagram.append(soft("The counts are scaled up from a random sample."));
  });
  const drawCards = newest("compare", ({ solutions, outcome }) => {
    heading.textContent = solutions.length
      ? `${outcome ? `In bold, under each segment: ${outcome}. ` : ""}Taking a solution replaces your other edits.`
      : "This run was stored with no solutions. Run it again to get some.";
    fill(cards, solutions.map((own, place) => card(own, place, taken)));
    const options = solutions.map((own, place) => [place, called(own, place)]);
    const side = (label, n) => choice(label, options, pair[n], (value) => ((pair[n] = Number(value)), drawMoves({ solutions: pair })));
    fill(choices, side("From", 0), side("To", 1));
    lower.hidden = solutions.length < 2;
  });
  lower.hidden = true;
  fill(view, h("div", { class: "controls" },
    variableChoice("Compare on", variable, (name) => drawCards({ variable: (variable = name) || null }), "The run's main figure")),
  heading, cards, lower);
  heading.textContent = "Describing each solution …";
  await drawCards({ variable: variable || null });
  if (!lower.hidden) await drawMoves({ solutions: pair });
}
