// Lists of finished jobs: the latest few, and the searchable one.
import { parameters, setParameters } from "./address.js";
import { get, loader } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { counted, marginText, moment, sectorsText, time } from "./format.js";
import { jobLink, pill, soft, table, wrapped } from "./widgets.js";

const JOBS_ON_PAGE = 50;
const LATEST_JOBS = 8;
const FILTERS = ["search", "outcome", "circuit", "kind", "miner", "sector", "since", "until"];
const NO_JOB_YET = "No job has ended yet.";

export const outcomePills = (job) =>
  element("span", "", pill(job.outcome), job.slow ? pill("slow") : "", job.cold && job.outcome === "done" ? pill("cold start") : "");

// A job of another daemon has that daemon's `origin`.
export function jobTable(jobs, whenEmpty) {
  const host = (job) => (job.origin ? [new URL(job.origin).host] : []);
  const headings = ["No.", "Job", "Started", "Circuit", "Sector", "Outcome", "Time", "Queue", "Margin", "Reason"];
  return table(jobs[0]?.origin ? ["Host", ...headings] : headings, jobs.map((job) => [
    `${host(job)} ${job.number}`, ...host(job), job.number, wrapped(jobLink(job)), moment(job.started),
    job.circuit ?? job.kind, sectorsText(job.sectors, 1), outcomePills(job), job.seconds ? time(1000 * job.seconds) : "",
    "queue" in job.phases ? time(1000 * job.phases.queue) : "", marginText(job), wrapped(job.reason),
  ]), whenEmpty);
}

export const refreshLatest = loader(
  () => get("jobs", { limit: LATEST_JOBS }),
  ({ jobs }) => fill("latest", jobTable(jobs, NO_JOB_YET)),
  (reason) => fill("latest", soft(reason)));

const pageNumber = () => Math.max(1, Number.parseInt(parameters().page, 10) || 1);
let listedAt = "";

// Later pages stay as they were at the moment `at`, however many jobs come.
function askForPage() {
  const { search, outcome, circuit, kind, miner, sector, since, until, at } = parameters();
  return get("jobs", {
    search, circuit, kind, miner, sector, since, ...(outcome === "slow" ? { slow: 1 } : { outcome }),
    until: Date.parse(until) < Date.parse(at) || !at ? until : at,
    limit: JOBS_ON_PAGE, offset: (pageNumber() - 1) * JOBS_ON_PAGE, count: 1,
  });
}

function drawPage({ jobs, circuits, count, now }) {
  const values = parameters();
  const first = (pageNumber() - 1) * JOBS_ON_PAGE;
  listedAt = values.at ?? now;
  byId("older").disabled = first + JOBS_ON_PAGE >= count;
  for (const id of ["newest", "newer"]) byId(id).disabled = first === 0;
  fill("count", jobs.length ? `${first + 1} to ${first + jobs.length} of ${counted(count, "job")}` : "");
  const anyCircuit = Object.assign(element("option", "", "Any circuit"), { value: "" });
  const names = new Set([...circuits, values.circuit].filter(Boolean));
  fill("circuit", anyCircuit, ...[...names].map((name) => element("option", { "data-key": name }, name)));
  byId("circuit").value = values.circuit ?? "";
  fill("jobs", jobTable(jobs, FILTERS.some((name) => values[name]) || count ? "No job matches." : NO_JOB_YET));
}

export const refreshJobs = loader(askForPage, drawPage, (reason) => {
  fill("jobs", soft(reason));
  fill("count");
});

const turnTo = (page) => setParameters(page > 1 ? { page, at: listedAt } : { page: "", at: "" }, true);
byId("newest").addEventListener("click", () => turnTo(1));
byId("newer").addEventListener("click", () => turnTo(pageNumber() - 1));
byId("older").addEventListener("click", () => turnTo(pageNumber() + 1));
