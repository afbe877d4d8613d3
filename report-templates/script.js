// Filters, single launches and hover values. The page is complete without them.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const lineOf = (curve) => curve.querySelector(":scope > g > polyline");

// A cell that lacks an axis stays, so the host remains as the reference for a chosen image or mode.
function applyFilters() {
  const chosen = all("#controls select").filter((select) => select.value);
  const cells = all("[data-axes]").map((cell) => JSON.parse(cell.dataset.axes));
  const shown = cells.map((axes) => chosen.every(({ name, value }) => (axes[name] ?? value) === value));
  for (const element of all("[data-cell]")) {
    element.classList.toggle("filtered", !shown[element.dataset.cell]);
  }
  for (const group of all("[data-group]")) {
    group.classList.toggle("filtered", !group.querySelector("[data-cell]:not(.filtered)"));
  }
  const count = shown.filter(Boolean).length;
  document.getElementById("shown").value = chosen.length ? `${count} of ${cells.length} cells` : "";
}

// Each launch is two base-64 digits of its height, in one word for each point of the curve.
function drawSingles(curve) {
  const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
  const line = lineOf(curve);
  const dots = curve.dataset.singles.split(" ").flatMap((word, index) =>
    (word.match(/../g) ?? []).map(([high, low]) =>
      `M${line.points.getItem(index).x},${64 * digits.indexOf(high) + digits.indexOf(low)}h0`));
  const path = document.createElementNS(line.namespaceURI, "path");
  const look = { stroke: line.getAttribute("stroke"), "stroke-width": 11, "stroke-linecap": "round", opacity: 0.55 };
  for (const [name, value] of Object.entries({ class: "singles", d: dots.join(""), ...look })) {
    path.setAttribute(name, value);
  }
  curve.append(path);
}

function toggleSingles({ target }) {
  all(".singles").forEach((path) => path.remove());
  if (target.checked) all('[data-singles]:not([data-singles=""])').forEach(drawSingles);
}

// Shows every curve's value at the position nearest the pointer.
function showValues(event) {
  const tooltip = document.getElementById("tooltip");
  const chart = event.target.closest?.(".chart");
  tooltip.hidden = true;
  if (!chart) return;
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
  const marks = all("[data-texts]:not(.filtered)", chart).flatMap((curve) => {
    const { points } = lineOf(curve);
    const unit = curve.dataset.singles && curve.closest("[data-unit]")?.dataset.unit;
    return curve.dataset.texts.split("\t").filter(Boolean).map((text, index) => ({
      distance: Math.abs(points.getItem(index).x - pointer.x),
      text: `${curve.dataset.label} · ${text} ${unit ?? ""}`,
    }));
  });
  if (!marks.length) return;
  const nearest = Math.min(...marks.map((mark) => mark.distance));
  tooltip.textContent = marks.filter((mark) => mark.distance === nearest).map((mark) => mark.text).join("\n");
  tooltip.style.left = "0";
  tooltip.hidden = false;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight)}px`;
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!(target instanceof HTMLDetailsElement)) return;
  target.classList.remove("filtered");
  target.open = true;
  target.scrollIntoView();
  target.querySelector("summary").focus({ preventScroll: true });
}

document.getElementById("controls")?.removeAttribute("hidden");
document.getElementById("singles")?.addEventListener("change", toggleSingles);
all("#controls select").forEach((select) => select.addEventListener("change", applyFilters));
addEventListener("pointermove", showValues);
addEventListener("pointerdown", showValues);
addEventListener("hashchange", openTarget);
openTarget();
