// Spans on tracks, and choosing one by mouse, touch or keyboard.
//
// Intervals are objects with `from` and `to` in milliseconds. A view is the interval shown.
import { byId, element, fill, styled } from "./dom.js";
import { size, time } from "./format.js";
import { jobLink, PHASE_COLORS } from "./widgets.js";

export const asInterval = (span) => ({ ...span, from: span.start_ms, to: span.start_ms + span.ms });

export function viewOf(container, from, to) {
  const names = Number.parseFloat(getComputedStyle(container).getPropertyValue("--lane-name"));
  const pixels = Math.max(100, container.clientWidth - names);
  return { from, to, pixels, msPerPixel: (to - from) / pixels };
}

export function block(view, interval, className, label, title) {
  const from = Math.max(interval.from, view.from);
  const share = (Math.min(interval.to, view.to) - from) / (view.to - view.from);
  const fits = share * view.pixels > 7 * label.length + 6;
  return styled(element("div", { class: `block ${className}`, title }, fits ? label : ""),
    { left: `${(100 * (from - view.from)) / (view.to - view.from)}%`, width: `${100 * share}%` });
}

function spanText(span) {
  const details = [`${span.phase} ${time(span.ms)}`, span.device];
  if (Number.isInteger(span.partition)) details.push(`partition ${span.partition}`);
  if (span.bytes) details.push(size(span.bytes));
  return details.join(", ");
}

// Overlapping spans go on rows of their own. One that would add less than half a pixel is left out.
export function spanBlocks(view, spans, mostRows) {
  const ends = [];
  const placed = [];
  for (const span of spans) {
    const free = ends.findIndex((end) => end <= span.from + view.msPerPixel);
    const row = free >= 0 ? free : Math.min(ends.length, mostRows - 1);
    if (span.to - ends[row] < view.msPerPixel / 2) continue;
    ends[row] = span.to;
    placed.push([span, row]);
  }
  return placed.map(([span, row]) => {
    const text = spanText(span);
    const node = block(view, span, "span", ends.length > 2 ? "" : span.phase, span.job ? `${text}\n${span.job}` : text);
    Object.assign(node.dataset, { key: `${span.from} ${text}`, text, job: span.job ?? "", at: span.time ?? "" });
    return styled(node, {
      background: PHASE_COLORS.get(span.phase) ?? "gray",
      top: `${(100 * row) / ends.length}%`, height: `calc(${100 / ends.length}% - ${ends.length > 1 ? 1 : 0}px)`,
    });
  });
}

export function laneRow(name, note, height, blocks) {
  const track = element("div", {
    class: "track", tabindex: 0, role: "group", "aria-label": `Spans of ${name}; the arrow keys choose one`,
  }, ...blocks);
  return element("div", { class: "lane", "data-key": name },
    element("div", "", element("b", "", name), element("small", "soft", note)),
    styled(track, { height: `${height}px` }));
}

// Keeps one span of the tracks within an element chosen, and describes it in a line below them.
export class SpanChooser {
  #id;
  #chosen = null;

  constructor(id) {
    this.#id = id;
    byId(id).addEventListener("click", (event) => this.#point(event));
    byId(id).addEventListener("keydown", (event) => this.#step(event));
  }

  // The line, to be drawn within the element. Call mark() after drawing.
  line() {
    return element("p", { id: `${this.#id}-detail`, class: "detail", "aria-live": "polite" }, ...this.#words());
  }

  mark() {
    for (const node of byId(this.#id).querySelectorAll(".span")) {
      node.classList.toggle("chosen", node.dataset.key === this.#chosen?.key);
    }
  }

  clear() {
    this.#chosen = null;
  }

  #words() {
    if (!this.#chosen) return [element("span", "soft", "Tap or click a span, or use the arrow keys on a row.")];
    const { text, job, at } = this.#chosen;
    return job ? [`${text}, job `, jobLink({ job, at })] : [text];
  }

  #choose(node) {
    if (!node) return;
    this.#chosen = { ...node.dataset };
    this.mark();
    fill(`${this.#id}-detail`, ...this.#words());
  }

  // A finger is wider than most spans, so the nearest one counts.
  #point({ target, clientX, clientY }) {
    const distance = (node) => {
      const { left, right, top, bottom } = node.getBoundingClientRect();
      return Math.hypot(Math.max(left - clientX, clientX - right, 0), Math.max(top - clientY, clientY - bottom, 0));
    };
    const spans = [...(target.closest(".track")?.querySelectorAll(".span") ?? [])];
    this.#choose(spans.map((node) => [distance(node), node]).sort(([a], [b]) => a - b)[0]?.[1]);
  }

  #step(event) {
    if (!event.target.matches(".track")) return;
    const spans = [...event.target.querySelectorAll(".span")];
    const at = spans.findIndex((node) => node.dataset.key === this.#chosen?.key);
    const last = spans.length - 1;
    const to = { ArrowLeft: at < 0 ? last : at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.#choose(spans[to]);
  }
}
