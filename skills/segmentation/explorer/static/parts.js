// What every view shares. Text reaches the page only as text nodes, and charts only escaped.

export const token = new URLSearchParams(location.search).get("token");
export const state = { edits: [], overview: null };
export const byId = (id) => document.getElementById(id);
export const count = (n) => n.toLocaleString("en-US");
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
export const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
export const INK = ["#2f6fb5", "#d9731a", "#2e8b57", "#c2413b", "#7d5bb5", "#8a5a44", "#c9569b", "#5f6b76", "#8f8f12", "#1497a6"];

let waiting = 0;

export async function send(route, asked = {}) {
  document.body.classList.toggle("busy", ++waiting > 0);
  try {
    const reply = await fetch(`api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Token": token },
      body: JSON.stringify({ edits: state.edits.map((edit) => edit.decision), ...asked }),
    }).catch(() => {
      throw new Error("Segmentry does not answer. Start it again, and open the link that it prints.");
    });
    if (reply.ok) return reply;
    const { detail } = await reply.json().catch(() => ({}));
    throw new Error(typeof detail === "string" ? detail : `Segmentry failed (${reply.status}). Its terminal says why.`);
  } finally {
    document.body.classList.toggle("busy", --waiting > 0);
  }
}

export const ask = async (route, asked) => (await send(route, asked)).json();

// Asks, and draws only the newest answer: an older one may arrive later.
export function newest(route, draw) {
  let last = 0;
  return reporting(async (asked) => {
    const own = ++last;
    const answer = await ask(route, asked);
    if (own === last) await draw(answer);
  });
}

export function reporting(work, place = byId("problem")) {
  return async (...given) => {
    place.textContent = "";
    try {
      await work(...given);
    } catch (error) {
      place.textContent = error.message;
    }
  };
}

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "colour") element.style.setProperty("--colour", value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export const soft = (...children) => h("p", { class: "soft" }, children);
export const panel = (...children) => h("section", { class: "panel" }, children);
export const badge = (own) => h("span", { class: "badge", colour: own.colour }, own.segment < 0 ? "–" : own.segment);
export const named = (own) => h("span", { class: "named" }, badge(own), own.name);
export const labelled = (own) => plain(own.segment < 0 ? own.name : `${own.segment}: ${own.name}`);

export function table(headings, rows, kind = "") {
  const head = h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)));
  const cell = (own, n) => (own?.tagName === "TD" ? own : h(n ? "td" : "th", n ? {} : { scope: "row" }, own));
  return h("table", { class: kind }, h("thead", {}, head), h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell)))));
}

export const track = (parts) =>
  h("span", { class: "track", "aria-hidden": "true" },
    parts.map((own) => h("i", { colour: own.colour, style: `width: ${100 * own.share}%; --colour: ${own.colour}` })));

export function choice(label, options, chosen, onchange) {
  const select = h("select", { "aria-label": label, onchange: () => onchange(select.value) },
    options.map((own) => (own.tagName ? own : h("option", { value: own[0] }, own[1]))));
  select.value = chosen ?? "";
  return h("label", {}, label, select);
}

export function variableChoice(label, chosen, onchange, none) {
  const groups = ["Only describes", "Forms the segments", "Other features"].map((group) => {
    const own = state.overview.variables.filter((variable) => variable.group === group);
    return own.length && h("optgroup", { label: group }, own.map((v) => h("option", { value: v.name }, v.label)));
  });
  return choice(label, [...(none ? [["", none]] : []), ...groups.filter(Boolean)], chosen, onchange);
}

export function plot(element, traces, layout, options = {}) {
  const base = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#22272e" },
    margin: { l: 10, r: 10, t: 10, b: 10 },
  };
  return Plotly.react(element, traces, { ...base, ...layout }, { responsive: true, displayModeBar: false, ...options });
}

// Who goes where: a diagram, and the same as a table. A link is [from, to, count].
export async function flows(element, from, to, links, corner) {
  const picture = h("div", { style: "height: 260px", role: "img", "aria-label": "Who goes where" });
  const between = (a, b) => links.find((link) => link[0] === a.segment && link[1] === b.segment)?.[2] ?? 0;
  const rows = from.map((a) => [named(a), ...to.map((b) => count(between(a, b)))]);
  fill(element, picture, h("div", { class: "scroll" }, table([corner, ...to.map(named)], rows, "crosstab")));
  const place = (side, segment) => side.findIndex((own) => own.segment === segment);
  await plot(picture, [{
    type: "sankey",
    valueformat: ",d",
    node: { label: [...from, ...to].map(labelled), color: [...from, ...to].map((own) => own.colour), pad: 10, line: { width: 0 } },
    link: {
      source: links.map((link) => place(from, link[0])),
      target: links.map((link) => from.length + place(to, link[1])),
      value: links.map((link) => link[2]),
      color: links.map((link) => `${from[place(from, link[0])].colour}44`),
    },
  }], {});
}

export function openDialog(title, large, ...children) {
  const dialog = fill(byId("dialog"), h("h2", { id: "dialog-title" }, title), children);
  dialog.classList.toggle("large", large);
  dialog.showModal();
  return dialog;
}
