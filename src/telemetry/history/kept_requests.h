// The requests of failed and unusually slow jobs, as request files in the state folder's requests/.
//
// A file is named after its job's start and number, never its id. Only the owner can read them.
#pragma once

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>

#include "filecoin/request.h"
#include "telemetry/cpu_timer.h"
#include "telemetry/history/entry.h"
#include "telemetry/history/settings.h"

namespace filprove::telemetry {

[[nodiscard]] bool is_worth_keeping(const Entry& entry);

// Where the job's request is, if it was kept.
std::filesystem::path kept_request_path(const std::filesystem::path& state_folder,
                                        const Entry& entry);
[[nodiscard]] bool has_kept_request(const std::filesystem::path& state_folder, const Entry& entry);

// Like write_file, but a file that it makes is the owner's alone from its first byte.
void write_private_file(const std::filesystem::path& path, std::string_view contents);

// Writes kept requests on a thread of its own, since one can take a second. Safe from any thread.
class RequestKeeper {
 public:
  using Request = std::shared_ptr<const filecoin::Request>;
  using Encode = std::function<std::string(const filecoin::Request&)>;

  RequestKeeper(std::filesystem::path state_folder, HistorySettings settings, Encode encode)
      : folder_(std::move(state_folder)), settings_(settings), encode_(std::move(encode)) {}

  // The body of its thread. Asked to stop, it first writes what it was given.
  void run(const std::stop_token& stop, CpuNanoseconds& cpu);

  // One request is held however small this is.
  void limit_memory(uint64_t bytes) { most_held_bytes_ = bytes; }
  // The same request, counted against that limit while it is held. Null if it does not fit.
  [[nodiscard]] Request hold(const Request& request) const;
  // Takes what hold() gave, once the job has its number.
  void keep(Entry entry, Request request);
  // How many could not be kept.
  [[nodiscard]] uint64_t dropped() const { return dropped_; }

 private:
  void drop(std::string_view reason);

  const std::filesystem::path folder_;
  const HistorySettings settings_;
  const Encode encode_;
  const std::shared_ptr<std::atomic<uint64_t>> held_bytes_ =
      std::make_shared<std::atomic<uint64_t>>();
  std::atomic<uint64_t> most_held_bytes_ = 0;
  std::atomic<uint64_t> dropped_ = 0;

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::pair<Entry, Request>> waiting_;
};

}  // namespace filprove::telemetry
