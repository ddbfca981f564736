// Prometheus metrics: cuzk's, and our own under filprove_.
#pragma once

#include <memory>
#include <string>

#include "engine/status.h"

namespace filprove::server {

class Metrics : public engine::Listener {
 public:
  Metrics();
  ~Metrics() override;

  void span_ended(const engine::JobSpan& span, filecoin::Kind kind) override;
  void job_ended(const engine::Outcome& outcome) override;

  // In the text format.
  [[nodiscard]] std::string text(const engine::Status& status) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace filprove::server
