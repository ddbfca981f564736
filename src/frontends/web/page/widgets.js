// The small parts that all views share.
import { element, styled } from "./dom.js";

export const PHASE_COLORS = new Map(Object.entries({
  queue: "#8b95a5", parse: "#8a6d4b", key_load: "#475569", witness: "#c9730a", upload: "#7d8c14",
  evaluate: "#2f9e55", ntt: "#0e9498", msm_h: "#2f62d9", msm_bits: "#3b9ae1", msm_g1: "#7357d6",
  msm_g2: "#b04fc4", assemble: "#c2527f", verify: "#1d6b4a",
}));

const TONES = Object.entries({
  good: ["serving", "hot", "done", "official"],
  busy: ["proving"],
  warn: ["draining", "degraded", "warm", "high", "slow", "development", "arriving", "cancelled"],
  bad: ["failed", "unreachable", "not ready", "critical", "timed_out", "refused", "interrupted",
    "damaged", "unreadable", "missing"],
});

export const toneOf = (word) => TONES.find(([, words]) => words.includes(word))?.[0] ?? "soft";
export const pill = (word, tone = toneOf(word)) => element("span", `pill ${tone}`, word.replace("_", " "));
export const soft = (text) => element("div", "soft", text);
export const wrapped = (text) => (text ? element("span", "text", text) : "");

export const jobAddress = ({ number, job }) =>
  `#job?${new URLSearchParams(number === undefined ? { id: job } : { number })}`;
// Not draggable, so that dragging over it selects the id.
export const jobLink = (job) =>
  element("a", { class: "id", href: jobAddress(job), draggable: "false" }, job.job || "(no id)");

export const swatch = (color, className = "") => styled(element("i", `swatch ${className}`), { background: color });
export const legend = (entries) => element("div", "legend", ...entries.map((parts) => element("span", "", ...parts)));

// parts: [amount, color] pairs.
export function meter(total, ...parts) {
  return element("div", "meter", ...parts.map(([amount, background]) =>
    styled(element("div", ""), { width: `${total ? (100 * amount) / total : 0}%`, background })));
}

// Each row is a key that stays the same between redraws, and then its cells.
export function table(headings, rows, whenEmpty, className = "list") {
  if (rows.length === 0) return soft(whenEmpty);
  return element("table", className,
    element("thead", "", element("tr", "", ...headings.map((heading) => element("th", "", heading)))),
    element("tbody", "", ...rows.map(([key, ...cells]) => element("tr", { "data-key": key },
      ...cells.map((cell, column) => element("td", { "data-heading": headings[column] }, cell))))));
}

export const facts = (pairs) =>
  element("dl", "", ...pairs.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
