// The present state: devices, memory, the queue, keys, sessions with a miner, and failures.
import { byId, element, fill } from "./dom.js";
import { counted, quoted, size, time, wholeTime } from "./format.js";
import { commandLine, jobLink, legend, meter, pill, soft, swatch, table, wrapped } from "./widgets.js";

const plainId = (id) => element("span", { class: "text id", "data-key": id }, id);

const stepsOf = (job) => job.steps === 0 ? "" :
  element("div", "steps", meter(job.steps, [job.steps_done, "var(--accent)"]), `${job.steps_done}/${job.steps}`);

function deviceCard(device) {
  const working = device.lanes.filter((lane) => lane.job_id !== null);
  const state = device.problem ? pill("failed") : pill(working.length ? "proving" : "idle");
  const card = element("div", "device",
    element("div", "heading", element("b", "", device.lanes[0]?.name ?? ""), device.name, state));
  if (device.problem) card.append(element("p", "bad", device.problem));
  if (device.is_gpu) {
    const others = Math.max(0, device.total_bytes - device.free_bytes - device.used_bytes);
    card.append(
      meter(device.total_bytes, [device.used_bytes, "var(--accent)"], [others, "var(--soft)"]),
      legend([
        [swatch("var(--accent)"), `ours ${size(device.used_bytes)} of ${size(device.limit_bytes)}`],
        [swatch("var(--soft)"), `others ${size(others)}`],
        [`peak ${size(device.peak_bytes)}`], [`card ${size(device.total_bytes)}`],
      ]));
  }
  card.append(...working.map((lane) => plainId(lane.job_id)));
  return card;
}

// The engine's stage "proving" begins when a job is ready for a device, which may be taken.
function stageOf(job, devices) {
  const onDevice = devices.some((device) => device.lanes.some((lane) => lane.job_id === job.job_id));
  const reason = job.reason ?? job.waiting_for;
  if (reason) return wrapped(`${job.state.replaceAll("_", " ")}: ${reason}`);
  return job.stage === "proving" && !onDevice && job.steps_done < job.steps ? "waiting for a device" : job.stage;
}

function keyUse({ users, idle_secs }) {
  if (users) return counted(users, "job");
  return idle_secs === null ? "not open" : `idle ${wholeTime(idle_secs)}`;
}

const derivationLine = ({ circuit_id, state, percent, problem }) =>
  element("p", "soft", `Derived key for ${circuit_id}: ${Math.floor(percent)}%, ${state}${problem ? `: ${problem}` : ""}`);

const noKeys = (folder) => element("div", "", soft(`There is no key in ${folder}. Fetch those that this host is to serve, as in`),
  commandLine(`filprove params fetch wpost-32g --params ${quoted(folder)}`));

function drawLinks(links) {
  byId("links-panel").hidden = links.length === 0;
  fill("links", table(["Session", "State", "Last call", "Problem"], links.map((link) => [
    link.name, link.name, pill(link.registered ? "registered" : "not registered"),
    link.last_call_secs_ago === null ? "never" : `${wholeTime(link.last_call_secs_ago)} ago`, wrapped(link.problem),
  ]), ""));
}

export function drawNow({ devices, memory, queue, calls, keys, key_folder, derivations, links, failures }) {
  drawLinks(links);
  fill("devices", ...devices.map(deviceCard));

  const uses = [[memory.key_bytes, "#2f62d9", "keys"], [memory.work_bytes, "#c9730a", "witnesses and scratch"],
    [memory.request_bytes, "#0e9498", "requests"]];
  fill("memory",
    `${size(memory.used_bytes)} of ${size(memory.total_bytes)}; ${size(memory.post_reserve_bytes)} is kept for PoSt`,
    meter(memory.total_bytes, ...uses),
    legend(uses.map(([bytes, color, name]) => [swatch(color), `${name} ${size(bytes)}`])));

  fill("queue", table(["Job", "Circuit", "Priority", "Stage", "Steps", "Age"], [
    ...queue.map((job) => [job.job_id, plainId(job.job_id), job.circuit_id ?? job.proof_kind, pill(job.priority),
      stageOf(job, devices), stepsOf(job), time(1000 * job.age_secs)]),
    ...calls.map((call) => [`call ${call.job_id}`, plainId(call.job_id), call.proof_kind, "",
      wrapped(`not admitted yet: ${call.reason}`), "", time(1000 * call.age_secs)]),
  ], "No job is waiting."));

  const keyRows = keys.map((key) => [
    key.circuit_id, wrapped(`${key.circuit_id}${key.derived ? " (derived)" : ""}${key.required ? " (required)" : ""}`),
    pill(key.tier), pill(key.state), size(key.file_bytes), size(key.device_bytes), size(key.host_bytes), keyUse(key),
  ]);
  fill("keys", keys.length ? table(["Circuit", "Tier", "State", "File", "On GPU", "In memory", "Use"], keyRows) : noKeys(key_folder),
    ...keys.filter((key) => key.problem).map((key) => element("p", "soft", `${key.circuit_id}: ${key.problem}`)),
    ...derivations.filter(({ state }) => state !== "done").map(derivationLine));

  // Of the jobs that were stopped, only those whose deadline passed count as failures.
  fill("failures", table(["When", "Job", "Kind", "Fault", "Reason"], failures.map((failure) => [
    `${failure.job_id} ${failure.reason}`, `${wholeTime(failure.secs_ago)} ago`,
    wrapped(jobLink({ job: failure.job_id, at: failure.time })), failure.proof_kind,
    pill(failure.fault === "cancelled" ? "timed_out" : failure.fault, "bad"), wrapped(failure.reason),
  ]), "None."));
}
