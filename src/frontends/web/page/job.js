// One finished job: its spans, its phases beside the usual ones, and what it ran on.
import { get, loader } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { changesText, moment, time } from "./format.js";
import { outcomePills } from "./jobs.js";
import { asInterval, laneRow, SpanChooser, spanBlocks, viewOf } from "./spans.js";
import { facts, meter, PHASE_COLORS, soft, table } from "./widgets.js";

const jobChooser = new SpanChooser("view-job");
const panel = (attributes, title, ...children) => element("section", attributes, element("h2", "", title), ...children);

function summaryOf(job) {
  const pairs = [["Started", moment(job.started)], ["Circuit", job.circuit ?? job.kind], ["Priority", job.priority]];
  if (job.device) pairs.push(["Device", job.device]);
  if (job.seconds) pairs.push(["Time", `${time(1000 * job.seconds)}, ${time(1000 * (job.phases.queue ?? 0))} of it in the queue`]);
  if (job.reason) pairs.push(["Reason", job.reason]);
  if (job.changes.length) pairs.push(["Unlike usual", changesText(job.changes)]);
  if (job.request_kept) {
    pairs.push(["Request", element("span", "id", `filprove jobs export --number ${job.number} --out request.json`)]);
  }
  const trace = element("a", { class: "button", href: `job/trace?number=${job.number}`, download: "filprove-trace.json" },
    "Download trace");
  return element("section", { id: "summary", class: "wide" },
    element("div", "heading", element("h2", "", element("span", "id", job.job), " ", outcomePills(job)),
      job.spans.length ? trace : ""),
    facts(pairs));
}

function spansOf(job) {
  const total = 1000 * job.seconds;
  const view = viewOf(byId("view-job"), 0, total);
  const spans = job.spans.map(asInterval).sort((a, b) => a.from - b.from);
  const rows = Map.groupBy(spans, (span) => (span.phase === "queue" ? "queue" : span.device));
  return panel({ id: "job-spans", class: "wide" }, "Spans",
    ...[...rows].map(([name, some]) => laneRow(name, "", name === "queue" ? 28 : 40, spanBlocks(view, some, 4))),
    element("div", "axis", ...[0, 0.5, 1].map((share) => element("span", "", time(total * share)))),
    jobChooser.line());
}

function phasesOf({ phases, seconds, usual }) {
  const rows = [...PHASE_COLORS.keys()].filter((name) => name in phases || name in (usual?.phases ?? {}))
    .map((name) => [name, phases[name] ?? 0, usual?.phases[name] ?? 0]);
  const longest = Math.max(...rows.flatMap(([, own, other]) => [own, other]));
  const row = ([name, own, other]) => {
    const standsOut = own > 1.25 * other && own - other > 0.02 * seconds;
    const change = `${own < other ? "−" : "+"}${time(1000 * Math.abs(own - other))}`;
    const bars = name === "total" ? "" : element("div", "pair",
      meter(longest, [own, PHASE_COLORS.get(name)]), meter(longest, [other, "var(--line)"]));
    return [name, name, time(1000 * own), usual ? time(1000 * other) : "",
      usual ? element(standsOut ? "b" : "span", standsOut ? "bad" : "soft", change) : "", bars];
  };
  return panel({ id: "phases" }, "Phases",
    table(["Phase", "This job", "Usual", "Change", ""], [...rows, ["total", seconds, usual?.seconds ?? 0]].map(row), "", ""),
    element("p", "soft", usual
      ? `Usual is the median of ${usual.jobs} nearby ${usual.jobs === 1 ? "proof" : "proofs"} of this circuit on this device.`
      : "There is no other proof of this circuit on this device to compare it with."));
}

function drawJob(job) {
  const setup = Object.entries(job.setup).filter(([, value]) => value !== "auto");
  fill("view-job", summaryOf(job), ...(job.spans.length ? [spansOf(job), phasesOf(job)] : []),
    panel({ id: "conditions" }, "Conditions", facts([...job.conditions_in_words, ...setup])));
  jobChooser.mark();
}

let shownJob = "";

// The job that the address names.
export const refreshJob = loader(
  () => {
    if (shownJob !== location.hash) {
      jobChooser.clear();
      fill("view-job");
    }
    shownJob = location.hash;
    return get("job", Object.fromEntries(new URLSearchParams(location.hash.slice("#job?".length))));
  },
  drawJob,
  (reason) => byId("summary") ?? fill("view-job", element("section", "wide", soft(reason))));
