// The header and the alerts, which every view shows.
import { byId, element, fill } from "./dom.js";
import { moment, time } from "./format.js";
import { toneOf } from "./widgets.js";

const BROKEN_KEY_STATES = ["damaged", "refused", "unreadable"];
let lastSeen = null;

const alertLine = (tone, title, text) => element("p", { class: `alert ${tone}`, "data-key": title },
  element("b", "", title), " ", element("span", "", text));

function showState(state) {
  byId("state").className = `pill ${toneOf(state)}`;
  fill("state", state);
  document.querySelector("main").classList.toggle("stale", state === "unreachable");
}

function alertsOf({ unready_reason, devices, keys, history }) {
  const development = keys.filter((key) => key.state === "development").map((key) => key.circuit_id);
  return [
    unready_reason ? alertLine("bad", "Not ready:", unready_reason) : "",
    ...devices.filter((device) => device.problem).map((device) =>
      alertLine("bad", `${device.lanes[0]?.name ?? device.name} is out of use:`, device.problem)),
    ...keys.filter((key) => BROKEN_KEY_STATES.includes(key.state)).map((key) =>
      alertLine("bad", `The key for ${key.circuit_id} is ${key.state}:`, key.problem ?? "")),
    ...(history?.regressions ?? []).map(({ since, text }) => alertLine("warn", `Slower since ${moment(since)}:`, text)),
    history?.problem ? alertLine("warn", "The history is not being written:", history.problem) : "",
    development.length ? alertLine("warn", "Development keys:",
      `${development.join(", ")}. The chain rejects their proofs.`) : "",
  ];
}

function stateOf({ state, unready_reason, devices, keys }) {
  if (state !== "serving") return state;
  if (unready_reason) return "not ready";
  const broken = devices.some((device) => device.problem) || keys.some((key) => BROKEN_KEY_STATES.includes(key.state));
  return broken ? "degraded" : state;
}

export function drawHealth(status) {
  const { version, uptime_secs, counters, queue, history } = status;
  lastSeen = Date.now();
  showState(stateOf(status));
  fill("about", `${version}, up ${time(1000 * Math.floor(uptime_secs))}`);
  const counts = [[queue.length, "in the queue"], [counters.total_completed, "proved"],
    [counters.total_failed, "failed"], [counters.total_cancelled, "cancelled"],
    [counters.total_refused, "refused"]];
  if (counters.dropped_log_records) counts.push([counters.dropped_log_records, "log records dropped"]);
  if (history?.dropped_jobs) counts.push([history.dropped_jobs, "not recorded"]);
  fill("counters", ...counts.map(([count, name]) => element("span", "", element("b", "", count), name)));
  fill("alerts", ...alertsOf(status));
}

export function drawOutage() {
  showState("unreachable");
  const ago = time(1000 * Math.ceil((Date.now() - lastSeen) / 1000));
  fill("alerts", alertLine("bad", "The daemon does not answer.",
    lastSeen ? `Last seen ${moment(lastSeen)}, ${ago} ago.` : ""));
}
