// What the subcommands of `jobs` share.
#pragma once

#include <filesystem>

#include "cli/hosts.h"
#include "telemetry/reports/questions.h"

namespace filprove::cli {

// From --state, or else as the daemon would find it.
std::filesystem::path state_folder(const Options& options);

// The histories that the command line names: running daemons', or else a state folder's.
struct Histories {
  void declare(Command& command);
  // As Hosts::ask_all. A state folder answers as a single host.
  [[nodiscard]] Json ask(const Options& options, const telemetry::Question& question) const;

  Hosts hosts;
};

// --since and --until.
void add_period_flags(Command& command, telemetry::Question& question);

// These take a job's JSON.
std::string started_cell(const Json& job);
// A '~' marks an estimate.
std::string margin_cell(const Json& job);
std::string sectors_cell(const Json& job, size_t max_shown);

void add_jobs_show(Command& parent);
void add_jobs_export(Command& parent);
void add_jobs_compare(Command& parent);
void add_jobs_summary(Command& parent);

}  // namespace filprove::cli
