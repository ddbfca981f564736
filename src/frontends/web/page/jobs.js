// Lists of finished jobs: the latest few, and the searchable one.
import { get, loader } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { moment, time } from "./format.js";
import { jobLink, pill, soft, table, wrapped } from "./widgets.js";

const JOBS_ON_PAGE = 50;
const LATEST_JOBS = 8;

export const outcomePills = (job) =>
  element("span", "", pill(job.outcome), job.slow ? pill("slow") : "", job.cold ? pill("cold start") : "");

function jobTable(jobs, whenEmpty) {
  return table(["Job", "Started", "Circuit", "Outcome", "Time", "Queue", "Reason"], jobs.map((job) => [
    job.number, wrapped(jobLink(job)), moment(job.started), job.circuit ?? job.kind, outcomePills(job),
    job.seconds ? time(1000 * job.seconds) : "", "queue" in job.phases ? time(1000 * job.phases.queue) : "",
    wrapped(job.reason),
  ]), whenEmpty);
}

export const refreshLatest = loader(
  () => get("jobs", { limit: LATEST_JOBS }),
  ({ jobs }) => fill("latest", jobTable(jobs, "No job has ended yet.")),
  (reason) => fill("latest", soft(reason)));

let pageEnd = "";  // the page shows the jobs that started before this
let nextPageEnd = "";

export const refreshJobs = loader(
  () => {
    const outcome = byId("outcome").value;
    return get("jobs", {
      search: byId("search").value.trim(), circuit: byId("circuit").value, until: pageEnd, limit: JOBS_ON_PAGE + 1,
      ...(outcome === "slow" ? { slow: 1 } : { outcome }),
    });
  },
  ({ jobs, circuits }) => {
    nextPageEnd = jobs.length > JOBS_ON_PAGE ? jobs[JOBS_ON_PAGE - 1].started : "";
    byId("older").disabled = !nextPageEnd;
    byId("newest").disabled = !pageEnd;
    const anyCircuit = Object.assign(element("option", "", "Any circuit"), { value: "" });
    fill("circuit", anyCircuit, ...circuits.map((name) => element("option", { "data-key": name }, name)));
    fill("jobs", jobTable(jobs.slice(0, JOBS_ON_PAGE), "No job matches."));
  },
  (reason) => fill("jobs", soft(reason)));

let typing = 0;
function turnPage(end, delay = 0) {
  pageEnd = end;
  clearTimeout(typing);
  typing = setTimeout(refreshJobs, delay);
}

byId("search").addEventListener("input", () => turnPage("", 250));
for (const id of ["outcome", "circuit"]) byId(id).addEventListener("change", () => turnPage(""));
byId("newest").addEventListener("click", () => turnPage(""));
byId("older").addEventListener("click", () => turnPage(nextPageEnd));
