// The hosts of daemon.fleet side by side, and a search of their jobs. The browser asks each host
// itself, so one that does not answer holds up no other.
import { parameters } from "./address.js";
import { get, own } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { counted, marginText, moment, time } from "./format.js";
import { stateOf, troublesOf } from "./health.js";
import { jobTable } from "./jobs.js";
import { facts, jobLink, meter, pill, soft } from "./widgets.js";

const FOUND_JOBS = 50;
// By origin and path: the latest answer or error, and the question that it is for.
const answers = new Map();

const fleetOrigins = () => (own.status.fleet.length ? own.status.fleet : [location.origin]);
const answerOf = (origin, path) => answers.get(`${origin}/${path}`) ?? {};

// Asks again unless the same question is under way, or was answered within `maxAgeMs`.
async function keepFresh(origin, path, values, maxAgeMs) {
  const address = `${origin}/${path}`;
  const question = JSON.stringify(values);
  const old = answers.get(address);
  if (old?.question === question && (old.isAsking || Date.now() - old.askedAt < maxAgeMs)) return;
  const answer = { ...(old?.question === question ? old : {}), question, isAsking: true, askedAt: Date.now() };
  answers.set(address, answer);
  const outcome = await get(address, values)
    .then((value) => ({ value, error: "", seenAt: Date.now() }), ({ message }) => ({ value: null, error: message }));
  Object.assign(answer, outcome, { isAsking: false });
  drawFleet();
}

function workFacts(origin, { circuits }) {
  return circuits.map(({ circuit, outcomes, median_seconds, least_margin, spare_sectors_per_day }) => {
    const words = Object.entries(outcomes).filter(([, count]) => count)
      .map(([outcome, count]) => `${count.toLocaleString("en")} ${outcome.replace("_", " ")}`);
    if (median_seconds !== null) words.push(`median ${time(1000 * median_seconds)}`);
    if (spare_sectors_per_day !== null) words.push(`room for ${counted(Math.floor(spare_sectors_per_day), "more sector")} a day`);
    const margin = least_margin ? [", least margin ", jobLink({ ...least_margin, origin }, marginText(least_margin))] : [];
    return [circuit, element("span", "", words.join(", "), ...margin)];
  });
}

function cardFacts({ devices }, summary) {
  return devices.map(({ name, lanes, problem }) => {
    const busy = summary?.cards.find(({ device }) => device === lanes[0].name)?.busy;
    const use = busy === undefined ? [] : [`, ${Math.round(100 * busy)}% busy`, meter(1, [busy, "var(--accent)"])];
    return [lanes[0].name, element("div", "", name, ...(problem ? [" ", pill("failed")] : use))];
  });
}

function hostPanel(origin) {
  const { value: status, error, seenAt } = answerOf(origin, "status");
  const { value: summary, error: summaryError } = answerOf(origin, "summary");
  const state = status ? stateOf(status) : error ? "unreachable" : "asking";
  const panel = element("section", { class: "host", "data-key": origin }, element("div", "heading",
    element("h2", "", element("a", { href: `${origin}/` }, new URL(origin).host)),
    status ? soft(`${status.version}, up ${time(1000 * Math.floor(status.uptime_secs))}`) : "", pill(state)));
  if (error) {
    panel.append(element("p", "bad", seenAt ? `It has not answered since ${moment(seenAt)}.`
      : `It does not answer, or its daemon.fleet lacks ${location.origin}.`));
  }
  if (!status) return panel;
  panel.append(
    ...troublesOf(status, `${origin}/`).map(([tone, title, ...text]) => element("p", "", element("b", tone, title), " ", ...text)),
    facts([["Queue", counted(status.queue.length + status.waiting_calls, "job")], ...cardFacts(status, summary),
      ...(summary ? workFacts(origin, summary) : [])]),
    summaryError ? soft(summaryError) : "");
  return panel;
}

const searchValues = () => {
  const { miner, sector, search } = parameters();
  return miner || sector || search ? { miner, sector, search, limit: FOUND_JOBS } : null;
};

function foundJobs() {
  const found = fleetOrigins().map((origin) => ({ origin, ...answerOf(origin, "jobs") }));
  const jobs = found.flatMap(({ origin, value }) => value?.jobs.map((job) => ({ ...job, origin })) ?? [])
    .sort((a, b) => b.started.localeCompare(a.started)).slice(0, FOUND_JOBS);
  const missing = found.filter(({ value }) => !value);
  return [jobTable(jobs, missing.length ? "No job matches on the hosts that have answered." : "No job matches."),
    ...missing.map(({ origin, error }) => element("p", error ? "bad" : "soft", `${new URL(origin).host}: ${error || "asking"}`))];
}

function drawFleet() {
  byId("no-fleet").hidden = own.status.fleet.length > 0;
  fill("hosts", ...fleetOrigins().map(hostPanel));
  fill("found", ...(searchValues() ? foundJobs() : []));
}

export function refreshFleet() {
  if (!own.status) return;
  for (const origin of fleetOrigins()) {
    keepFresh(origin, "status", {}, 2000);
    keepFresh(origin, "summary", { since: `${24 * (parameters().days ?? 1)}h` }, 30000);
    if (searchValues()) keepFresh(origin, "jobs", searchValues(), 10000);
  }
  drawFleet();
}
