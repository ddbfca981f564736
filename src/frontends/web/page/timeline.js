// The live timeline: what each lane and the host did lately, and what waited.
import { get } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { time } from "./format.js";
import { asInterval, block, laneRow, SpanChooser, spanBlocks, viewOf } from "./spans.js";
import { legend, PHASE_COLORS, swatch } from "./widgets.js";

const LONGEST_WINDOW_MS = 600000;
const MOST_HOST_ROWS = 4;

// The parts of `view` that no interval covers, in order.
function uncovered(intervals, view) {
  const gaps = [];
  let reached = view.from;
  for (const { from, to } of [...intervals].sort((a, b) => a.from - b.from)) {
    if (from > reached && reached < view.to) gaps.push({ from: reached, to: Math.min(from, view.to) });
    reached = Math.max(reached, to);
  }
  return reached < view.to ? [...gaps, { from: reached, to: view.to }] : gaps;
}

// A lane's spans, and the one under way, which is reported only when it ends.
function laneWork(view, lane, spans) {
  const ended = spans.filter((span) => span.device === lane.name);
  const running = lane.job_id === null ? [] : [{
    from: ended.reduce((end, span) => Math.max(end, span.to), view.to - 1000 * lane.busy_secs), to: view.to,
  }];
  return { lane, ended, running, busy: [...ended, ...running] };
}

// `jobless` are the times without any job. A device whose lanes are all idle at other times was
// starved, and its first lane shows both kinds of gap.
function deviceRows(view, device, spans, jobless) {
  const lanes = device.lanes.map((lane) => laneWork(view, lane, spans));
  const length = ({ from, to }) => to - from;
  const gapBlocks = (gaps, className, title) => gaps.filter((gap) => length(gap) >= view.msPerPixel)
    .map((gap) => block(view, gap, className, `idle ${time(length(gap))}`, `${title} for ${time(length(gap))}`));
  const life = { from: Math.max(view.from, 0), to: view.to };
  const starved = device.problem ? [] : uncovered([...lanes.flatMap(({ busy }) => busy), ...jobless], life);
  const gaps = [...gapBlocks(jobless, "gap", "no job"), ...gapBlocks(starved, "starved", "idle with a job unfinished")];
  return lanes.map(({ lane, ended, running, busy }, index) => {
    const idle = uncovered(busy, life).reduce((sum, gap) => sum + length(gap), 0);
    const note = device.problem ? "failed" : `${Math.round(100 - (100 * idle) / length(life))}% busy`;
    return laneRow(lane.name, note, index ? 28 : 44, [
      ...(index ? [] : gaps),
      ...running.map((interval) => block(view, interval, "running", "", lane.job_id)),
      ...spanBlocks(view, ended, 2),
    ]);
  });
}

const timelineChooser = new SpanChooser("timeline");
let live = null;  // the daemon's latest spans and status
let paused = null;  // what was live when Pause was pressed
let onScreen = [];

export function drawTimeline() {
  if (!live) return;
  const { status, spans, now } = paused ?? live;
  const shown = Number(byId("window").value) || LONGEST_WINDOW_MS;
  const view = viewOf(byId("timeline"), now - shown, now);
  const visible = spans.filter((span) => span.to > view.from).sort((a, b) => a.from - b.from);
  onScreen = visible;
  const sinceArrival = (job) => ({ from: now - 1000 * job.age_secs, to: now });
  const unfinished = status.queue.map(sinceArrival);
  const waiting = [...status.calls, ...status.queue.filter((job) => job.stage === "queued")];
  const longestWait = sinceArrival({ age_secs: Math.max(...waiting.map((job) => job.age_secs)) });
  const stillWaiting = waiting.length ? [block(view, longestWait, "running", "", `${waiting.length} waiting`)] : [];
  const jobless = uncovered([...visible, ...unfinished], { from: Math.max(view.from, 0), to: now });
  const waits = visible.filter((span) => span.phase === "queue");
  const onHost = visible.filter((span) => span.device === "host" && span.phase !== "queue");
  const ticks = view.pixels < 400 ? [1, 0.5, 0] : [1, 0.8, 0.6, 0.4, 0.2, 0];
  fill("timeline",
    ...status.devices.flatMap((device) => deviceRows(view, device, visible, jobless)),
    laneRow("host", "", 40, spanBlocks(view, onHost, MOST_HOST_ROWS)),
    laneRow("queue", waiting.length ? `${waiting.length} waiting` : "", 28,
      [...stillWaiting, ...spanBlocks(view, waits, MOST_HOST_ROWS)]),
    element("div", "axis", ...ticks.map((share) =>
      element("span", "", share ? `−${time(shown * share)}` : paused ? "paused" : "now"))),
    timelineChooser.line(),
    legend([...[...PHASE_COLORS].map(([phase, color]) => [swatch(color), phase]),
      [swatch("", "running"), "under way"], [swatch("", "starved"), "idle with a job unfinished"]]));
  timelineChooser.mark();
}

// Fetches the spans that ended since the last call. Another daemon's spans are never mixed in:
// returns whether one has taken over.
export async function followTimeline(status) {
  let page = await get("timeline", { since: live?.cursor ?? 0 });
  const restarted = live !== null && page.run !== live.run;
  if (restarted) page = await get("timeline", { since: 0 });
  const spans = [...(restarted || !live ? [] : live.spans), ...page.spans.map(asInterval)]
    .filter((span) => span.to > page.now_ms - LONGEST_WINDOW_MS);
  live = { status, spans, now: page.now_ms, cursor: page.next, run: page.run };
  return restarted;
}

// The daemon has gone on since the pause, and may have forgotten these spans, so their trace is made here.
function traceOf(spans) {
  const events = [...Map.groupBy(spans, (span) => span.device)].flatMap(([name, some], index) => {
    const pid = index + 1;
    const ends = [];  // viewers drop spans of one row that overlap
    return [{ ph: "M", name: "process_name", pid, args: { name } }, ...some.map(({ phase, from, to, job, bytes, partition }) => {
      const row = [...ends, 0].findIndex((end) => end <= from);
      ends[row] = to;
      return { ph: "X", name: phase, pid, tid: 1000 * pid + row, ts: 1000 * from, dur: 1000 * (to - from), args: { job, bytes, partition } };
    })];
  });
  return new Blob([JSON.stringify({ displayTimeUnit: "ms", traceEvents: events })], { type: "application/json" });
}

byId("trace").addEventListener("click", ({ target }) => {
  URL.revokeObjectURL(target.href);
  target.href = paused ? URL.createObjectURL(traceOf(onScreen)) : "trace";
});
byId("pause").addEventListener("click", () => {
  paused = paused ? null : live;
  fill("pause", paused ? "Resume" : "Pause");
  drawTimeline();
});
