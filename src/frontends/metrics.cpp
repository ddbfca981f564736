#include "frontends/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>

#include "base/log.h"
#include "telemetry/build_info.h"
#include "telemetry/history/recorder.h"

namespace filprove::frontends {
namespace {

using engine::seconds;
using prometheus::Labels;

prometheus::Histogram::BucketBoundaries buckets() {
  return {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,   2,  3,
          5,     7.5,    10,    15,   20,    30,   45,  60,   120, 300, 900};
}

Labels kind_label(filecoin::Kind kind) {
  return {{"proof_kind", std::string(filecoin::names_of(kind).metric)}};
}

template <class Builder>
auto& family(prometheus::Registry& registry, Builder builder, const char* name, const char* help) {
  return builder.Name(name).Help(help).Register(registry);
}

// The metrics that are read off a status.
class Snapshot {
 public:
  Snapshot(const engine::Status& status, const telemetry::Recorder* recorder,
           const std::map<filecoin::Kind, telemetry::PostTally>& posts) {
    add_jobs(status);
    add_waits(status);
    add_readiness(status);
    for (const auto& [kind, tally] : posts) add_posts(kind, tally);
    add_devices(status);
    add_memory(status);
    if (recorder != nullptr) add_history(recorder->status());
    gauge("filprove_build_info", "Always 1; the labels name the build", 1,
          {{"version", std::string(telemetry::version())},
           {"commit", std::string(telemetry::commit())}});
    gauge("filprove_ready", "1 if a job could be proved now", status.unready().empty() ? 1 : 0);
    gauge("cuzk_uptime_seconds", "Time since the start", seconds(status.uptime));
    counter("filprove_log_records_dropped_total", "Lost to a stalled reader of the log",
            dropped_log_records());
  }

  [[nodiscard]] auto families() const { return registry_.Collect(); }

 private:
  void gauge(const char* name, const char* help, double value, const Labels& labels = {}) {
    family(registry_, prometheus::BuildGauge(), name, help).Add(labels).Set(value);
  }
  void counter(const char* name, const char* help, double value, const Labels& labels = {}) {
    family(registry_, prometheus::BuildCounter(), name, help).Add(labels).Increment(value);
  }

  void add_jobs(const engine::Status& status) {
    const engine::Counts total = status.total();
    counter("cuzk_proofs_completed_total", "Proofs made", total.completed);
    counter("cuzk_proofs_failed_total", "Jobs that failed", total.failed);
    gauge("cuzk_queue_depth", "Jobs that wait for their turn", total.pending);
    gauge("cuzk_running_jobs", "Jobs in progress", total.in_progress);
    for (const auto& [kind, counts] : status.counts) {
      const Labels labels = kind_label(kind);
      counter("cuzk_proofs_completed", "Proofs made", counts.completed, labels);
      counter("cuzk_proofs_failed", "Jobs that failed", counts.failed, labels);
      counter("filprove_jobs_cancelled_total", "Jobs cancelled", counts.cancelled, labels);
      counter("filprove_jobs_refused_total", "Jobs not admitted", counts.refused, labels);
      counter("filprove_jobs_timed_out_total", "Jobs whose deadline passed", counts.timed_out,
              labels);
      gauge("filprove_calls_waiting", "Calls that wait for room in the queue", counts.waiting,
            labels);
      gauge("filprove_jobs_blocked", "Jobs that wait for a card's memory or a disk", counts.blocked,
            labels);
      gauge("filprove_jobs_pending", "Jobs that wait for their turn", counts.pending, labels);
      gauge("filprove_jobs_in_progress", "Jobs in progress", counts.in_progress, labels);
    }
  }

  void add_waits(const engine::Status& status) {
    std::map<Labels, double> states;
    for (const engine::JobStatus& job : status.jobs) {
      Labels labels = kind_label(job.kind);
      labels["state"] = job.state.empty() ? engine::stage_name(job.stage) : job.state;
      ++states[labels];
    }
    for (const auto& [labels, count] : states) {
      gauge("filprove_jobs_in_state", "Unfinished jobs, by the scheduler's state", count, labels);
    }
    for (const auto& [kind, counts] : status.counts) {
      const auto first = std::ranges::find(status.calls, kind, &engine::CallStatus::kind);
      gauge("filprove_call_wait_seconds", "The longest wait at a full queue, so far",
            first == status.calls.end() ? 0 : seconds(first->age), kind_label(kind));
    }
  }

  void add_readiness(const engine::Status& status) {
    for (const auto& [circuit, problem] : status.required) {
      gauge("filprove_circuit_ready",
            "1 if a circuit that this host must serve could be proved now", problem.empty() ? 1 : 0,
            {{"circuit", circuit.name()}});
    }
    for (const engine::LinkStatus& link : status.links) {
      const Labels labels = {{"link", link.name}};
      gauge("filprove_link_up", "1 while a session with a miner is registered and well",
            link.is_registered && link.problem.empty() ? 1 : 0, labels);
      gauge("filprove_link_silent_storage", "The miner's storage URLs that do not answer from here",
            link.silent_storage.size(), labels);
      if (!link.last_call) continue;
      gauge("filprove_link_last_call_age_seconds", "Time since the miner's last call",
            seconds(Clock::now() - *link.last_call), labels);
    }
  }

  void add_posts(filecoin::Kind kind, const telemetry::PostTally& tally) {
    for (size_t result = 0; result < tally.results.size(); ++result) {
      Labels labels = kind_label(kind);
      labels["result"] = telemetry::kPostResults.at(result);
      const auto& [total, last] = tally.results.at(result);
      counter("filprove_post_total", "PoSts, by what became of them", total, labels);
      // A counter that begins at one after a crash would show no increase.
      if (!last) continue;
      gauge("filprove_post_age_seconds", "Time since the last PoSt with this result",
            seconds(Clock::now() - *last), labels);
    }
    if (!tally.last_margin) return;
    Labels labels = kind_label(kind);
    labels["estimated"] = tally.last_margin->is_estimate ? "true" : "false";
    gauge("filprove_post_margin_seconds", "The time that the last proof had left",
          seconds(tally.last_margin->time), labels);
  }

  void add_devices(const engine::Status& status) {
    size_t workers = 0;
    for (const engine::DeviceStatus& device : status.devices) {
      const Labels labels = {{"device", device.lanes.front().name}};
      const bool up = device.problem.empty();
      workers += up ? device.lanes.size() : 0;
      gauge("filprove_device_up", "1 unless the device was taken out", up ? 1 : 0, labels);
      gauge("filprove_device_used_bytes", "Device memory held", device.used_bytes, labels);
      gauge("filprove_device_limit_bytes", "The VRAM limit", device.limit_bytes, labels);
      gauge("filprove_device_free_bytes", "Free on the whole device", device.free_bytes, labels);
    }
    gauge("cuzk_gpu_workers", "Lanes of the devices in use", workers);
  }

  void add_memory(const engine::Status& status) {
    const engine::MemoryStatus& memory = status.memory;
    gauge("filprove_memory_budget_bytes", "The budget for host memory", memory.budget_bytes);
    for (const auto& [use, bytes] : {std::pair("requests", memory.request_bytes),
                                     {"work", memory.work_bytes},
                                     {"keys", memory.key_bytes}}) {
      gauge("filprove_memory_used_bytes", "Of the budget", bytes, {{"use", use}});
    }
    for (const keys::DerivationStatus& derivation : status.derivations) {
      gauge("filprove_derivation_ratio", "How much of a key is derived", derivation.percent / 100,
            {{"circuit", derivation.circuit.name()}});
    }
    for (const engine::KeyStatus& key : status.keys) {
      gauge("filprove_key_usable", "1 if the key is open or its file can be used",
            key.can_prove() ? 1 : 0, {{"circuit", key.circuit.name()}});
      for (const auto& [place, bytes] :
           {std::pair("device", key.device_bytes), {"host", key.host_bytes}}) {
        gauge("filprove_key_bytes", "Memory that a key holds", bytes,
              {{"circuit", key.circuit.name()}, {"place", place}});
      }
    }
  }

  void add_history(const telemetry::RecorderStatus& history) {
    gauge("filprove_history_up", "1 while the history can be written",
          history.problem.empty() ? 1 : 0);
    counter("filprove_history_jobs_total", "Jobs written to the history", history.recorded_jobs);
    for (const auto& [what, count] :
         {std::pair("job", history.dropped_jobs), {"request", history.dropped_requests}}) {
      counter("filprove_history_dropped_total", "Not recorded, or not kept", count,
              {{"what", what}});
    }
    counter("filprove_history_cpu_seconds_total", "Processor time spent on recording",
            history.cpu_seconds);
    counter("filprove_regressions_total", "Times that proofs became slower",
            history.regressions_found);
    std::map<Labels, double> added;
    for (const telemetry::Regression& found : history.regressions) {
      added[{{"circuit", found.circuit}, {"device", found.device}, {"phase", found.phase}}] +=
          found.seconds.difference();
    }
    for (const auto& [labels, time] : added) {
      gauge("filprove_regression_seconds", "Time that a regression adds to each proof", time,
            labels);
    }
  }

  prometheus::Registry registry_;
};

}  // namespace

struct Metrics::Families {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Summary>& duration = family(
      registry, prometheus::BuildSummary(), "cuzk_proof_duration_seconds", "From request to proof");
  prometheus::Family<prometheus::Histogram>& job = family(
      registry, prometheus::BuildHistogram(), "filprove_proof_seconds", "From request to proof");
  prometheus::Family<prometheus::Histogram>& phase =
      family(registry, prometheus::BuildHistogram(), "filprove_phase_seconds",
             "Wall time of a phase in one proof");
  prometheus::Family<prometheus::Counter>& span_seconds = family(
      registry, prometheus::BuildCounter(), "filprove_span_seconds_total", "Time in all spans");
  prometheus::Family<prometheus::Counter>& span_bytes =
      family(registry, prometheus::BuildCounter(), "filprove_span_bytes_total",
             "Bytes moved in all spans");
  prometheus::Family<prometheus::Counter>& busy =
      family(registry, prometheus::BuildCounter(), "filprove_device_busy_seconds_total",
             "Time that a device spent on jobs that have ended");
  telemetry::PostLedger ledger;
};

Metrics::Metrics(const telemetry::Recorder* recorder)
    : families_(std::make_unique<Families>()), recorder_(recorder) {
  for (const filecoin::KindNames& names : filecoin::all_kinds()) {
    families_->duration.Add(kind_label(names.kind), prometheus::Summary::Quantiles());
    families_->job.Add(kind_label(names.kind), buckets());
    // A series that first appears at one would hide its first proof from rate().
    Labels labels = kind_label(names.kind);
    for (const std::string_view phase : std::span(kPhaseNames).first(kProofPhases)) {
      labels["phase"] = phase;
      families_->phase.Add(labels, buckets());
    }
  }
}

Metrics::~Metrics() = default;

void Metrics::span_ended(const engine::JobSpan& span, filecoin::Kind /*kind*/) {
  const Labels labels = {{"device", span.device}, {"phase", std::string(phase_name(span.phase))}};
  families_->span_seconds.Add(labels).Increment(seconds(span.duration));
  families_->span_bytes.Add(labels).Increment(span.bytes);
}

void Metrics::job_ended(const telemetry::JobRecord& record) {
  families_->ledger.job_ended(record);
  for (const auto& [device, time] : telemetry::card_seconds(record.spans)) {
    Labels labels = kind_label(record.kind);
    labels["device"] = device;
    families_->busy.Add(labels).Increment(time);
  }
  if (record.error) return;
  Labels labels = kind_label(record.kind);
  families_->duration.Add(labels, prometheus::Summary::Quantiles()).Observe(seconds(record.total));
  families_->job.Add(labels, buckets()).Observe(seconds(record.total));
  for (size_t phase = 0; phase < kProofPhases; ++phase) {
    labels["phase"] = kPhaseNames[phase];
    families_->phase.Add(labels, buckets())
        .Observe(seconds(engine::covered(record.spans, {static_cast<Phase>(phase)})));
  }
}

std::map<filecoin::Kind, telemetry::PostTally> Metrics::post_tallies() const {
  auto tallies = families_->ledger.tallies();
  if (recorder_ == nullptr) return tallies;
  auto interrupted = recorder_->status().interrupted_posts;
  for (auto& [kind, tally] : tallies) {
    const auto& [total, last] = interrupted[std::string(filecoin::names_of(kind).id)];
    auto& lost = tally.results[static_cast<size_t>(telemetry::PostResult::kLost)];
    lost = {lost.total + total, std::max(lost.last, last)};
  }
  return tallies;
}

std::string Metrics::text(const engine::Status& status) const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(Snapshot(status, recorder_, post_tallies()).families()) +
         serializer.Serialize(families_->registry.Collect());
}

}  // namespace filprove::frontends
