// What the status listener serves, all by GET:
//   /                  the page, embedded at build time from page/. Its policy allows inline
//   scripts
//                      and styles, data: images and requests to its own origin, and nothing else
//   /status            status_json()
//   /timeline?since=N  timeline_json(); N is the `next` of the last answer, or 0
//   /trace             the timeline as a download that Perfetto opens
//   /metrics           Prometheus text
//   /health            200 while jobs are accepted, else 503
// history_routes.h has the rest.
#pragma once

#include <string>

#include "engine/status.h"
#include "telemetry/timeline.h"

namespace filprove::telemetry {
class Recorder;
}

namespace filprove::frontends {

// cuzk's keys (uptime_secs, memory, synthesis, pipelines, gpu_workers, allocations, counters,
// buffers) and these. `?` marks a value that may be null; proof_kind is as in "porep-c2".
//   version, commit
//   state            "serving", "draining" or "failed"
//   memory           total_bytes, used_bytes, available_bytes; post_reserve_bytes, request_bytes,
//                    work_bytes, key_bytes
//   counters         total_completed, total_failed, queue_depth, ...; total_cancelled,
//                    total_refused, dropped_log_records
//   queue[]          job_id, proof_kind, circuit_id?, priority, stage, age_secs, steps, steps_done
//   devices[]        name, ordinal, is_gpu, problem?, total_bytes, free_bytes, limit_bytes,
//                    used_bytes, peak_bytes, lanes[] of {name, job_id?, partition?, busy_secs?}
//   keys[]           circuit_id, state, problem?, tier, derived, file_bytes, device_bytes,
//                    host_bytes, users, idle_secs?
//   derivations[]    circuit_id, state, percent, problem?; for each of srs.derive
//   failures[]       job_id, proof_kind, fault, reason, secs_ago; the latest first
//   history?         problem?, recorded_jobs, dropped_jobs, dropped_requests, cpu_seconds, and
//                    regressions[]: those of the last seven days that are not over
std::string status_json(const engine::Status& status,
                        const telemetry::Recorder* recorder = nullptr);

// Times are in milliseconds since `origin`, the start of the daemon.
//   now_ms, next
//   run              a number that changes when another daemon answers
//   spans[]          phase, job, device (a lane's name, or "host"), partition?, start_ms, ms, bytes
std::string timeline_json(const telemetry::TimelinePage& page, Clock::time_point origin);

}  // namespace filprove::frontends
