// Chooses the view that the address names, and keeps it current.
import { get } from "./api.js";
import { byId } from "./dom.js";
import { drawHealth, drawOutage } from "./health.js";
import { refreshJob } from "./job.js";
import { refreshJobs, refreshLatest } from "./jobs.js";
import { drawNow } from "./now.js";
import { drawTimeline, followTimeline } from "./timeline.js";
import { refreshTrend } from "./trend.js";

const POLL_MS = 1000;
// The history is asked again when this daemon has recorded a job, and otherwise this rarely.
const HISTORY_POLL_MS = 10000;

// For each view, what asks the history.
const VIEWS = new Map([["now", [refreshLatest]], ["history", [refreshJobs, refreshTrend]], ["job", [refreshJob]]]);

function currentView() {
  const name = location.hash.slice(1).split("?")[0];
  return VIEWS.has(name) ? name : "now";
}

let asked = { at: 0, recorded: null };

function askHistory(recorded = asked.recorded) {
  asked = { at: Date.now(), recorded };
  for (const refresh of VIEWS.get(currentView())) refresh();
}

function showView() {
  for (const name of VIEWS.keys()) {
    byId(`view-${name}`).hidden = name !== currentView();
    byId(`to-${name}`)?.setAttribute("aria-current", name === currentView() ? "page" : "false");
  }
  drawTimeline();
  askHistory();
}

async function poll() {
  let status;
  try {
    status = await get("status");
    await followTimeline(status);
  } catch {
    return drawOutage();
  }
  drawHealth(status);
  drawNow(status);
  if (currentView() === "now") drawTimeline();
  const recorded = status.history?.recorded_jobs ?? null;
  if (recorded !== asked.recorded || Date.now() - asked.at > HISTORY_POLL_MS) askHistory(recorded);
}

addEventListener("resize", () => currentView() === "now" ? drawTimeline() : askHistory());
addEventListener("hashchange", () => {
  showView();
  if (currentView() !== "job") return;
  byId("view-job").focus();
  scrollTo(0, 0);
});

showView();
for (;;) {
  await poll();
  await new Promise((resume) => setTimeout(resume, POLL_MS));
}
