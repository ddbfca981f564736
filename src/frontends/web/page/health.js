// The header and the alerts, which every view shows.
import { addressOf } from "./address.js";
import { byId, element, fill } from "./dom.js";
import { counted, moment, time, timeZone, wholeTime } from "./format.js";
import { toneOf } from "./widgets.js";

const BROKEN_KEY_STATES = ["damaged", "refused", "unreadable"];
// A restart, and a PoSt that was not on time, are shown for this long.
const NOTICE_SECONDS = 3600;
let lastSeen = null;
let restart = null;

const alertLine = ([tone, title, ...text]) => element("p", { class: `alert ${tone}`, "data-key": title },
  element("b", "", title), " ", element("span", "", ...text));

function showState(state) {
  byId("state").className = `pill ${toneOf(state)}`;
  fill("state", state);
  document.querySelector("main").classList.toggle("stale", state === "unreachable");
}

const isBroken = (key) => BROKEN_KEY_STATES.includes(key.state) || (key.required && key.state === "missing");

function postNotice({ proof_kind, result, count, secs_ago }, origin) {
  const list = origin + addressOf("history", { kind: proof_kind === "window-post" ? "wpost" : "winning" });
  return [result === "nearly_late" ? "warn" : "bad", `A ${proof_kind} was ${result.replace("_", " ")}`,
    `${wholeTime(secs_ago)} ago; ${count} since the start. `, element("a", { href: list }, "List the jobs")];
}

// What is wrong with a daemon, each as a tone, a title and the rest of its words. Links lead to `origin`.
export function troublesOf({ unready_reason, devices, keys, history, required = [], links = [], post = [] }, origin = "") {
  const development = keys.filter((key) => key.state === "development").map((key) => key.circuit_id);
  const isSaid = (problem) => !problem || unready_reason?.includes(problem);
  return [
    unready_reason && ["bad", "Not ready:", unready_reason],
    ...required.map(({ circuit_id, problem }) => !isSaid(problem) && ["bad", `${circuit_id} cannot be proved:`, problem]),
    ...devices.map(({ lanes, name, problem }) => problem && ["bad", `${lanes[0]?.name ?? name} is out of use:`, problem]),
    ...keys.filter(isBroken).map((key) => ["bad", `The key for ${key.circuit_id} is ${key.state}:`,
      key.problem ?? "this host is required to serve it."]),
    ...links.map(({ name, problem }) => !isSaid(problem) && ["bad", `${name}:`, problem]),
    ...links.map(({ name, silent_storage }) =>
      silent_storage.length && ["warn", `${name} gets no answer from storage at`, silent_storage.join(", ")]),
    ...post.filter(({ result, secs_ago }) => result !== "on_time" && secs_ago < NOTICE_SECONDS)
      .map((each) => postNotice(each, origin)),
    ...(history?.regressions ?? []).map(({ since, text, circuit, device }) => ["warn", `Slower since ${moment(since)}:`,
      `${text}. `, element("a", { href: origin + addressOf("history", { chart: `${circuit} ${device}` }) }, "See the chart")]),
    history?.problem && ["warn", "The history is not being written:", history.problem],
    development.length && ["warn", "Development keys:", `${development.join(", ")}. The chain rejects their proofs.`],
    !devices.some((device) => device.is_gpu) && ["warn", "Proving on the CPU:",
      "far too slow for 32 and 64 GiB sectors. filprove doctor says whether a GPU can be used."],
  ].filter(Boolean);
}

export function stateOf({ state, unready_reason, devices, keys }) {
  if (state !== "serving") return state;
  if (unready_reason) return "not ready";
  return devices.some((device) => device.problem) || keys.some(isBroken) ? "degraded" : state;
}

// Another daemon has answered than the one whose last status was `before`.
export function noteRestart(before, after) {
  const build = ({ version, commit }) => `${version} (${commit})`;
  restart = ["warn", `The daemon was restarted or replaced at ${moment(Date.now() - 1000 * after.uptime_secs)}.`,
    build(before) === build(after) ? "" : `It was ${build(before)}, and is now ${build(after)}. `,
    "The counters and the timeline begin again",
    before.queue.length ? `; the one before had ${counted(before.queue.length, "job")} unfinished. ` : ". ",
    element("a", { href: addressOf("history") }, "Earlier jobs")];
}

export function drawHealth(status) {
  const { host, version, uptime_secs, counters, queue, calls, history } = status;
  lastSeen = Date.now();
  showState(stateOf(status));
  fill("about", `${host}, ${version}, up ${time(1000 * Math.floor(uptime_secs))}`);
  fill("zone", `Times are in this browser's zone, ${timeZone()}.`);
  const counts = [[queue.length + calls.length, "in the queue"], [counters.total_completed, "proved"],
    [counters.total_failed - counters.total_timed_out, "failed"], [counters.total_cancelled, "cancelled"],
    [counters.total_refused, "refused"]];
  if (counters.total_timed_out) counts.push([counters.total_timed_out, "timed out"]);
  if (counters.dropped_log_records) counts.push([counters.dropped_log_records, "log records dropped"]);
  if (history?.dropped_jobs) counts.push([history.dropped_jobs, "not recorded"]);
  fill("counters", ...counts.map(([count, name]) => element("span", "", element("b", "", count), name)));
  const restarts = restart && uptime_secs < NOTICE_SECONDS ? [restart.map((part) => part.cloneNode?.(true) ?? part)] : [];
  fill("alerts", ...[...restarts, ...troublesOf(status)].map(alertLine));
}

export function drawOutage() {
  showState("unreachable");
  fill("alerts", alertLine(["bad", "The daemon does not answer.",
    lastSeen ? `Last seen ${moment(lastSeen)}, ${wholeTime((Date.now() - lastSeen) / 1000)} ago. What is shown is from then.` : ""]));
}
