// The daemon's present state as JSON, for the status page, `status` and other programs.
#pragma once

#include <string>
#include <vector>

#include "frontends/frontend.h"
#include "telemetry/timeline.h"

namespace filprove::frontends {

// cuzk's keys (uptime_secs, memory, synthesis, pipelines, gpu_workers, allocations, counters,
// buffers) and these. `?` marks a value that may be null; proof_kind is as in "porep-c2".
//   version, commit, host, state_folder, key_folder, fleet[]
//   ready, unready_reason?
//   state            "serving", "draining" or "failed"
//   memory           total_bytes, used_bytes, available_bytes; post_reserve_bytes, request_bytes,
//                    work_bytes, key_bytes
//   counters         total_completed, total_failed, queue_depth, ...; total_cancelled,
//                    total_refused, total_timed_out, dropped_log_records
//   queue[]          job_id, proof_kind, circuit_id?, priority, stage, age_secs, steps, steps_done,
//                    state, reason?, caller?, miner?, sector_count
//   calls[]          job_id, proof_kind, age_secs, reason; those that wait at a full queue
//   required[]       circuit_id, problem?
//   links[]          name, registered, last_call_secs_ago?, silent_storage[], problem?
//   post[]           proof_kind, result, count, secs_ago; for each result that there has been
//   devices[]        name, ordinal, is_gpu, problem?, total_bytes, free_bytes, limit_bytes,
//                    used_bytes, peak_bytes, lanes[] of {name, job_id?, partition?, busy_secs?}
//   keys[]           circuit_id, state, problem?, tier, derived, file_bytes, device_bytes,
//                    host_bytes, users, idle_secs?, required
//   derivations[]    circuit_id, state, percent, problem?; for each of srs.derive
//   failures[]       job_id, proof_kind, fault, reason, secs_ago, time; the latest first
//   history?         problem?, recorded_jobs, dropped_jobs, dropped_requests, cpu_seconds, and
//                    regressions[]: those of the last seven days that are not over
std::string status_json(const FrontendContext& context, const std::vector<std::string>& fleet = {});

// Times are in milliseconds since `origin`, the start of the daemon.
//   now_ms, next
//   run              a number that changes when another daemon answers
//   spans[]          phase, job, device (a lane's name, or "host"), partition?, start_ms, ms,
//   bytes,
//                    and time: its middle on the wall clock
std::string timeline_json(const telemetry::TimelinePage& page, Clock::time_point origin);

}  // namespace filprove::frontends
