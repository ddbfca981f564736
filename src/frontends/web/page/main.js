// Chooses the view that the address names, and keeps it current.
import { parameters, returnToPlace, showParameters, viewName } from "./address.js";
import { get, own } from "./api.js";
import { byId } from "./dom.js";
import { refreshFleet } from "./fleet.js";
import { drawHealth, drawOutage, noteRestart } from "./health.js";
import { refreshJob } from "./job.js";
import { refreshJobs, refreshLatest } from "./jobs.js";
import { drawNow } from "./now.js";
import { drawTimeline, followTimeline } from "./timeline.js";
import { refreshTrend } from "./trend.js";

const POLL_MS = 1000;
// The history is asked again when this daemon has recorded a job, and otherwise this rarely.
const HISTORY_POLL_MS = 10000;

const VIEWS = new Map([
  ["now", { title: "Now", loaders: [refreshLatest] }],
  ["history", { title: "History", loaders: [refreshJobs, refreshTrend] }],
  ["fleet", { title: "Fleet", loaders: [refreshFleet] }],
  ["job", { title: "Job", loaders: [refreshJob] }],
]);
const currentView = () => (VIEWS.has(viewName()) ? viewName() : "now");

function showTitle() {
  const state = byId("state").textContent;
  const view = `${VIEWS.get(currentView()).title} ${parameters().number ?? ""}`.trim();
  document.title = [["serving", "connecting"].includes(state) ? "" : `(${state})`, view, "·", location.host, "· filprove"]
    .join(" ").trim();
}

let asked = { at: 0, recorded: null };

async function askHistory(recorded = asked.recorded) {
  asked = { at: Date.now(), recorded };
  await Promise.all(VIEWS.get(currentView()).loaders.map((refresh) => refresh()));
  showTitle();
}

function showView() {
  for (const name of VIEWS.keys()) {
    byId(`view-${name}`).hidden = name !== currentView();
    byId(`to-${name}`)?.setAttribute("aria-current", name === currentView() ? "page" : "false");
  }
  // A tab leads back to its view as it was left.
  if (viewName() === currentView()) byId(`to-${currentView()}`)?.setAttribute("href", location.hash);
  showParameters(currentView());
  showTitle();
  drawTimeline();
  return askHistory();
}

// After a link, Back or Forward, or a load of the page.
async function arrive() {
  const place = history.state;
  if (!place) {
    byId("view-job").hidden = currentView() !== "job";
    byId("view-job").focus();
    scrollTo(0, 0);
  }
  await showView();
  if (place) returnToPlace(place);
}

async function poll() {
  const before = own.status;
  try {
    const status = await get("status");
    if (await followTimeline(status)) noteRestart(before, await get("status"));
    own.status = status;
  } catch {
    drawOutage();
    return;
  }
  drawHealth(own.status);
  drawNow(own.status);
  if (currentView() === "now") drawTimeline();
  const recorded = own.status.history?.recorded_jobs ?? null;
  if (before && (recorded !== asked.recorded || Date.now() - asked.at > HISTORY_POLL_MS)) askHistory(recorded);
  asked.recorded = recorded;
}

addEventListener("resize", () => currentView() === "now" ? drawTimeline() : askHistory());
addEventListener("hashchange", arrive);
addEventListener("parameterschange", showView);
// The other hosts are followed even while this one does not answer.
setInterval(() => currentView() === "fleet" && refreshFleet(), POLL_MS);

await poll();
arrive();
for (;;) {
  await new Promise((resume) => setTimeout(resume, POLL_MS));
  await poll();
  showTitle();
}
