// The daemon's flight recorder: it hears of every job and writes the history.
//
// A job's thread only appends to a bounded list. The database, the kept requests and NVML each have
// a thread, and whatever goes wrong there is warned of once, counted, and tried again later.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "telemetry/difference.h"
#include "telemetry/history/settings.h"
#include "telemetry/job_record.h"
#include "telemetry/nvml.h"
#include "telemetry/post_ledger.h"

namespace filprove::telemetry {

struct RecorderStatus {
  std::string problem;  // empty, or why the history is not being written
  uint64_t recorded_jobs = 0;
  uint64_t dropped_jobs = 0;
  uint64_t dropped_requests = 0;
  uint64_t regressions_found = 0;       // by this daemon
  std::vector<Regression> regressions;  // those of the last seven days that are not over
  double cpu_seconds = 0;               // spent on recording, by all threads
  // The PoSts that this daemon found another to have died with, by Entry::kind.
  std::map<std::string, PostTally::Count> interrupted_posts;
};

class Recorder : public Observer {
 public:
  struct Options {
    std::filesystem::path state_folder;
    HistorySettings settings;
    // Gives the contents of a request file.
    std::function<std::string(const filecoin::Request&)> encode_request;
    std::string nvml_library = Nvml::kLibrary;
  };

  explicit Recorder(Options options);
  // Writes what is left, but waits only a few seconds for a disk that has stalled.
  ~Recorder() override;

  // Starts the threads. `cards` has the PCI address of each GPU, under names such as "gpu0".
  // The requests that wait to be kept take at most a sixteenth of `memory_budget`.
  void start(Setup setup, std::map<std::string, std::string> cards, uint64_t memory_budget);

  void job_accepted(const JobRecord& record) override;
  void job_parsed(const std::string& job, filecoin::CircuitId circuit,
                  const Origin& origin) override;
  void job_ended(const JobRecord& record) override;

  [[nodiscard]] RecorderStatus status() const;

 private:
  class State;
  std::shared_ptr<State> state_;  // shared with the threads, which may outlive the recorder
};

}  // namespace filprove::telemetry
