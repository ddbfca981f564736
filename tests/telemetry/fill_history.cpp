// fill_history FOLDER JOBS [FACTOR]: writes a made-up history of the last six days, for the status
// page's test and for bench/history.py. Its second build adds 0.6 s of upload to a PoRep, and its
// third 0.5 s of witness. One job in 97 fails, and one in 211 is slow. Job N is named "job-N-...",
// and is about sector N of miner f01000. With a third argument, every time is that many times as
// long.
#include <format>
#include <iostream>
#include <random>

#include "telemetry/history/writer.h"
#include "telemetry/made_up.h"

namespace filprove::telemetry {
namespace {

Entry job_number(size_t number, size_t build, double factor, WallTime started,
                 std::mt19937_64& random) {
  Numbers phases = {{"parse", 0.08},   {"witness", build > 1 ? 1.4 : 0.9},
                    {"evaluate", 0.2}, {"upload", build > 0 ? 0.7 : 0.1},
                    {"ntt", 1.1},      {"msm_h", number % 211 == 210 ? 6.5 : 3.0},
                    {"msm_bits", 0.4}, {"msm_g1", 0.2},
                    {"msm_g2", 0.1},   {"verify", 0.02}};
  const bool is_post = number % 10 == 3;
  std::normal_distribution noise(1.0, 0.02);
  for (auto& [phase, time] : phases) time = factor * (is_post ? 0.005 : time) * noise(random);
  phases["queue"] = is_post ? 0 : std::exponential_distribution(1.0)(random);
  Entry entry = made_up_job(std::format("job-{}-{:016x}{:08x}", number, random(), random() >> 32),
                            started, phases);
  entry.conditions = {
      {condition::kDerivedKey, 1},   {condition::kKeyOnDevice, 1},
      {condition::kClock, 1980},     {condition::kLinkWidth, 16},
      {condition::kHeatThrottle, 0}, {condition::kOtherPrograms, !is_post && number % 211 == 210}};
  entry.caller = "cuzk 192.0.2.1";
  entry.miner = 1000;
  entry.sectors = {number};
  if (is_post) {
    entry.allowed_seconds = 20;
    entry.deadline_is_estimate = true;
    entry.kind = "winning";
    entry.circuit = "winning-32g";
  }
  if (number % 97 == 96) {
    entry.outcome = "failed";
    entry.fault = "input";
    entry.reason =
        std::format("partition 3, challenge {}: the path does not reach its root", number % 18);
  }
  return entry;
}

void fill(const std::filesystem::path& folder, size_t jobs, double factor) {
  constexpr size_t kBuilds = 3;
  constexpr size_t kBatch = 5000;
  constexpr std::chrono::microseconds kPeriod = std::chrono::days(6);
  create_directories(folder);
  std::mt19937_64 random(1);
  const WallTime origin = wall_now() - kPeriod;
  const auto start_of = [&](size_t job) {
    return origin + (kPeriod / static_cast<int64_t>(jobs) * static_cast<int64_t>(job));
  };
  for (size_t build = 0, job = 0; build < kBuilds; ++build) {
    HistoryWriter writer(
        folder, {{"build", std::format("made-up-{}", build + 1)}, {"gpu0", "Made-up card"}},
        start_of(job));
    for (const size_t end = jobs * (build + 1) / kBuilds; job < end;) {
      std::vector<Entry> batch;
      for (; job < end && batch.size() < kBatch; ++job) {
        batch.push_back(job_number(job, build, factor, start_of(job), random));
      }
      writer.add(batch);
    }
  }
}

}  // namespace
}  // namespace filprove::telemetry

int main(int count, char** arguments) {
  if (count != 3 && count != 4) {
    std::cerr << "usage: fill_history FOLDER JOBS [FACTOR]\n";
    return 2;
  }
  filprove::telemetry::fill(arguments[1], std::stoul(arguments[2]),
                            count == 4 ? std::stod(arguments[3]) : 1);
}
