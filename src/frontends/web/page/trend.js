// The chart of proof time over days, with slow jobs, changes of setup and regressions marked.
import { parameters } from "./address.js";
import { get, loader } from "./api.js";
import { byId, element, fill, shape } from "./dom.js";
import { changesText, moment, time } from "./format.js";
import { jobAddress, legend, pill, soft, swatch } from "./widgets.js";

const CHART = { height: 250, left: 52, right: 14, top: 26, bottom: 22 };
const MOST_MARKS = 20;

// Round values from zero to just past `most`.
function levelsUpTo(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = power * [1, 2, 5, 10].find((factor) => 5 * factor * power >= most);
  return Array.from({ length: Math.floor(most / step) + 2 }, (_, index) => index * step);
}

// The latest changes and regressions, in order of time.
function marksOf({ setup_changes, regressions }) {
  return [
    ...setup_changes.map((change) => ({ when: change.time, tone: "soft", text: changesText(change.changes) })),
    ...regressions.map(({ since, ended, text }) =>
      ({ when: since, tone: "bad", text: ended ? `${text}. Over since ${moment(ended)}` : text })),
  ].sort((a, b) => Date.parse(a.when) - Date.parse(b.when)).slice(-MOST_MARKS);
}

// Badges move aside, so that each is whole and none hides another.
function markShapes(marks, x, width) {
  let badge = Number.NEGATIVE_INFINITY;
  return marks.flatMap(({ when, tone }, index) => {
    badge = Math.min(Math.max(x(when), badge + 18), width - 9 - 18 * (marks.length - 1 - index));
    return [
      shape("line", { class: `mark ${tone}`, x1: x(when), x2: x(when), y1: 18, y2: CHART.height - CHART.bottom }),
      shape("circle", { class: `mark-badge ${tone}`, cx: badge, cy: 10, r: 8 }),
      shape("text", { class: "mark-number", x: badge, y: 14, "text-anchor": "middle" }, index + 1),
    ];
  });
}

function chartOf({ circuit, points, slow_jobs }, marks, width) {
  const times = [...points.map((point) => point.time), ...marks.map((mark) => mark.when),
    ...slow_jobs.map((job) => job.started)].map(Date.parse);
  const from = Math.min(...times);
  const length = Math.max(Math.max(...times) - from, 1000);
  // A slow job far above the rest sits at the top edge, and does not flatten the curve.
  const usualTop = Math.max(1e-3, ...points.map((point) => point.high_seconds));
  const levels = levelsUpTo(Math.min(2 * usualTop, Math.max(usualTop, ...slow_jobs.map((job) => job.working_seconds))));
  const x = (when) => CHART.left + ((new Date(when) - from) / length) * (width - CHART.left - CHART.right);
  const y = (seconds) => CHART.top + Math.max(0, 1 - seconds / levels.at(-1)) * (CHART.height - CHART.top - CHART.bottom);
  const path = (some, field) => some.map((point) => `${x(point.time)},${y(point[field])}`).join(" ");
  const ticks = width < 600 ? [0, 0.5, 1] : [0, 0.2, 0.4, 0.6, 0.8, 1];
  const tickText = (when) => (length < 3600000 ? moment(when).slice(11) : moment(when).slice(5, 16));

  return shape("svg", { width, height: CHART.height, role: "group", "aria-label": `Proof time of ${circuit}` },
    ...levels.flatMap((level) => [
      shape("line", { class: "rule", x1: CHART.left, x2: width - CHART.right, y1: y(level), y2: y(level) }),
      shape("text", { x: CHART.left - 6, y: y(level) + 4, "text-anchor": "end" }, level ? time(1000 * level) : "0")]),
    ...ticks.map((share) => shape("text", {
      x: x(from + share * length), y: CHART.height - 4, "text-anchor": { 0: "start", 1: "end" }[share] ?? "middle",
    }, tickText(from + share * length))),
    shape("polygon", { class: "band", points: `${path(points, "high_seconds")} ${path(points.toReversed(), "low_seconds")}` }),
    shape("polyline", { class: "curve", points: path(points, "seconds") }),
    ...points.slice(0, points.length > 50 ? 0 : 50).map((point) =>
      shape("circle", { class: "dot", cx: x(point.time), cy: y(point.seconds), r: 2.5 })),
    ...markShapes(marks, x, width),
    // The list below reaches the same jobs by keyboard, without a hundred stops for Tab.
    ...slow_jobs.map((job) => shape("a", { href: jobAddress(job), tabindex: -1, "data-key": job.number },
      shape("circle", { class: "slow-dot", cx: x(job.started), cy: y(job.working_seconds), r: 3.5 },
        shape("title", "", `${job.job}: ${time(1000 * job.working_seconds)}`)))));
}

function drawTrend({ series, trend }) {
  const nameOf = ({ circuit, device }) => `${circuit} ${device}`;
  fill("series", ...series.map((each) =>
    element("option", { value: nameOf(each), "data-key": each.id }, `${each.circuit} on ${each.device}`)));
  if (trend) byId("series").value = nameOf(trend);
  byId("series").hidden = series.length === 0;
  if (!trend?.points.length) return fill("trend", soft("No proof was made in this period, other than cold starts."));
  const marks = marksOf(trend);
  fill("trend", chartOf(trend, marks, byId("trend").clientWidth),
    legend([[swatch("var(--accent)"), "median and middle 80%, without queueing and cold starts"],
      [swatch("var(--warn)"), "an unusually slow job"]]),
    ...marks.map(({ when, tone, text }, index) => element("p", { class: "note", "data-key": `${when} ${tone}` },
      pill(String(index + 1), tone), " ", element("span", "soft", moment(when)), ` ${text}`)));
}

export const refreshTrend = loader(
  () => {
    const { chart = "", days = 7 } = parameters();
    const [circuit, device] = chart.split(" ");
    return get("trend", { circuit, device, since: `${24 * days}h` });
  },
  drawTrend,
  (reason) => fill("trend", soft(reason)));
