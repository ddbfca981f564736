// The small parts that all views share.
import { addressOf } from "./address.js";
import { element, styled } from "./dom.js";

// Each has a contrast of at least 4.5 to 1 with its white label.
export const PHASE_COLORS = new Map(Object.entries({
  queue: "#697386", parse: "#8a6d4b", key_load: "#475569", witness: "#b05e00", upload: "#6b7811",
  evaluate: "#23824a", ntt: "#0b7f83", msm_h: "#2f56d9", msm_bits: "#1f78b8", msm_g1: "#7357d6",
  msm_g2: "#a443b8", assemble: "#b94774", verify: "#1d6b4a",
  read: "#7a5c00", tree_c: "#1e5f74", tree_d: "#5b4b8a", tree_r: "#8c3b2b", write: "#4d6b53",
}));

const TONES = Object.entries({
  good: ["serving", "hot", "done", "official", "registered"],
  busy: ["proving"],
  warn: ["draining", "degraded", "warm", "high", "slow", "development", "arriving", "cancelled"],
  bad: ["failed", "unreachable", "not ready", "critical", "timed_out", "refused", "interrupted",
    "damaged", "unreadable", "missing", "not registered"],
});

export const toneOf = (word) => TONES.find(([, words]) => words.includes(word))?.[0] ?? "soft";
export const pill = (word, tone = toneOf(word)) => element("span", `pill ${tone}`, word.replace("_", " "));
export const soft = (text) => element("div", "soft", text);
export const wrapped = (text) => (text ? element("span", "text", text) : "");

export const commandLine = (text) => element("code", "id command", text);

// A job has its number only in the history. Until then, its id and a moment of its life tell it
// from a retry with the same id.
export const jobAddress = ({ origin, number, job, at }) =>
  (origin ? `${origin}/` : "") + addressOf("job", number === undefined ? { id: job, at } : { number });
// Not draggable, so that dragging over it selects the id.
export const jobLink = (job, text = job.job || "(no id)") =>
  element("a", { class: "id", href: jobAddress(job), draggable: "false" }, text);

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
