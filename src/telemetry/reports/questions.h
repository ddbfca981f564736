// The questions that a history answers, the same for `jobs`, the status listener and gRPC.
// docs/commands.md lists their parameters and fields. Kept requests are never among the answers.
//   /jobs        finished jobs, the newest first
//   /job         one job, by `number` or `id`
//   /job/trace   its spans, for Perfetto
//   /summary     jobs by circuit and outcome, and how busy the cards were
//   /trend       the series, and the proof times of one of them
#pragma once

#include "telemetry/reports/json.h"

namespace filprove::telemetry {

struct Question {
  std::string path;
  std::map<std::string, std::string> parameters;  // an empty value is one that was not given
};

// The job that /job would give. Throws kInput if there is none.
Entry find_job(HistoryReader& history, const Question& question);

// Throws kUsage for a malformed parameter. It asks no disk.
void check(const Question& question);
// Also throws kInput for a path or a job that is not there.
Json answer(const Question& question, const std::filesystem::path& state_folder);

}  // namespace filprove::telemetry
