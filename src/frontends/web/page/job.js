// One finished job: its spans, its phases beside the usual ones, and what it ran on.
import { addressOf, parameters } from "./address.js";
import { get, loader, own } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { changesText, counted, marginText, moment, quoted, sectorsText, signedTime, time } from "./format.js";
import { outcomePills } from "./jobs.js";
import { asInterval, laneRow, SpanChooser, spanBlocks, viewOf } from "./spans.js";
import { commandLine, facts, meter, PHASE_COLORS, soft, table } from "./widgets.js";

const jobChooser = new SpanChooser("view-job");
const panel = (attributes, title, ...children) => element("section", attributes, element("h2", "", title), ...children);

function replayOf(job, { state_folder, key_folder, keys, devices }) {
  const flags = [`--params ${quoted(key_folder)}`];
  if (keys.some((key) => key.state === "development")) flags.push("--dev-params");
  if (!devices.some((device) => device.is_gpu)) flags.push("--backend cpu");
  return element("div", { id: "replay" }, soft("On the daemon's host, as its user or as root: save the request, check it, and prove it."),
    commandLine(`filprove jobs export --state ${quoted(state_folder)} --number ${job.number} --out request.json`),
    commandLine("filprove check --request request.json"),
    commandLine(`filprove prove --request request.json --out proof.bin ${flags.join(" ")}`));
}

function summaryOf(job) {
  const pairs = [["Started", moment(job.started)], ["Circuit", job.circuit ?? job.kind], ["Priority", job.priority]];
  if (job.caller) pairs.push(["Caller", job.caller]);
  if (job.miner) pairs.push(["Miner", `f0${job.miner}`]);
  if (job.sectors.length) pairs.push(["Sectors", sectorsText(job.sectors, 20)]);
  if (job.device) pairs.push(["Device", job.device]);
  if (job.seconds) pairs.push(["Time", `${time(1000 * job.seconds)}, ${time(1000 * (job.phases.queue ?? 0))} of it in the queue`]);
  if (marginText(job)) pairs.push(["Margin", `${marginText(job)} before its deadline`]);
  if (job.reason) pairs.push(["Reason", job.reason]);
  if (job.changes.length) pairs.push(["Unlike usual", changesText(job.changes)]);
  if (job.request_kept && own.status) pairs.push(["Run it again", replayOf(job, own.status)]);
  const trace = element("a", { class: "button", href: `job/trace?number=${job.number}`, download: "filprove-trace.json" },
    "Download trace");
  return element("section", { id: "summary", class: "wide" },
    element("div", "heading", element("h2", "", `Job ${job.number} `, element("span", "id", job.job), " ", outcomePills(job)),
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

// A job that was not done stopped part of the way, so its times are not set beside the usual ones.
function phasesOf(job) {
  const { phases, seconds } = job;
  const usual = job.outcome === "done" ? job.usual : null;
  const rows = [...PHASE_COLORS.keys()].filter((name) => name in phases || name in (usual?.phases ?? {}))
    .map((name) => [name, phases[name] ?? 0, usual?.phases[name] ?? 0]);
  const longest = Math.max(...rows.flatMap(([, taken, other]) => [taken, other]));
  const row = ([name, taken, other]) => {
    const standsOut = taken > 1.25 * other && taken - other > 0.02 * seconds;
    const change = signedTime(1000 * (taken - other));
    const bars = name === "total" ? "" : element("div", "pair",
      meter(longest, [taken, PHASE_COLORS.get(name)]), meter(longest, [other, "var(--line)"]));
    return [name, name, time(1000 * taken), usual ? time(1000 * other) : "",
      usual ? element(standsOut ? "b" : "span", standsOut ? "bad" : "soft", change) : "", bars];
  };
  const noUsual = job.outcome === "done" ? "There is no other proof of this circuit on this device to compare it with."
    : "The job did not run to its end, so it is not compared with other proofs.";
  return panel({ id: "phases" }, "Phases",
    table(["Phase", "This job", usual ? "Usual" : "", usual ? "Change" : "", ""],
      [...rows, ["total", seconds, usual?.seconds ?? 0]].map(row), "", ""),
    element("p", "soft", usual ? `Usual is the median of ${counted(usual.jobs, "nearby proof")} of this circuit on this device.` : noUsual));
}

let shownJob = "";

function drawJob(job) {
  shownJob = addressOf("job", { number: job.number });
  history.replaceState(history.state, "", shownJob);
  const setup = Object.entries(job.setup).filter(([, value]) => value !== "auto");
  fill("view-job", summaryOf(job), ...(job.spans.length ? [spansOf(job), phasesOf(job)] : []),
    panel({ id: "conditions" }, "Conditions", facts([...job.conditions_in_words, ...setup])));
  jobChooser.mark();
}

// The job that the address names.
export const refreshJob = loader(
  () => {
    if (shownJob !== location.hash) {
      jobChooser.clear();
      fill("view-job");
    }
    shownJob = location.hash;
    return get("job", parameters());
  },
  drawJob,
  (reason) => byId("summary") ?? fill("view-job", element("section", "wide", soft(`${reason} A job is shown here once it has ended.`))));
