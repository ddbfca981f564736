// Prometheus metrics: cuzk's, and our own under filprove_.
#pragma once

#include <memory>
#include <string>

#include "engine/status.h"
#include "telemetry/post_ledger.h"

namespace filprove::telemetry {
class Recorder;
}

namespace filprove::frontends {

class Metrics : public telemetry::Observer {
 public:
  // The recorder, if there is one, must outlive the metrics.
  explicit Metrics(const telemetry::Recorder* recorder = nullptr);
  ~Metrics() override;

  void span_ended(const engine::JobSpan& span, filecoin::Kind kind) override;
  void job_ended(const telemetry::JobRecord& record) override;

  // A PoSt that the daemon before this one died with counts as lost.
  [[nodiscard]] std::map<filecoin::Kind, telemetry::PostTally> post_tallies() const;
  // In the text format.
  [[nodiscard]] std::string text(const engine::Status& status) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
  const telemetry::Recorder* recorder_;
};

}  // namespace filprove::frontends
