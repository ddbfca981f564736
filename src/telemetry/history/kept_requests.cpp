#include "telemetry/history/kept_requests.h"

#include <sys/stat.h>

#include <charconv>
#include <format>
#include <map>

#include "base/file.h"
#include "base/log.h"
#include "telemetry/expiry.h"

namespace filprove::telemetry {
namespace {

namespace fs = std::filesystem;

// A flood of tiny bad requests must not make the folder slow to list.
constexpr size_t kMaxFiles = 1000;

fs::path folder_in(const fs::path& state_folder) { return state_folder / "requests"; }

// Removes those from before `oldest`, and the oldest until `room` more bytes fit.
void prune_requests(const fs::path& state_folder, const HistorySettings& settings, WallTime oldest,
                    uint64_t room) {
  // The other daemon of a handover may remove files meanwhile, so errors are passed over.
  std::error_code gone;
  std::multimap<WallTime, std::pair<fs::path, uint64_t>> files;
  uint64_t total = room;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_in(state_folder), gone)) {
    const std::string name = file.path().filename();
    int64_t started = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), started);
    const uint64_t size = file.file_size(gone);
    if (error != std::errc() || *end != '-' || gone) continue;
    files.emplace(WallTime(std::chrono::microseconds(started)), std::pair(file.path(), size));
    total += size;
  }
  size_t count = files.size() + (room > 0 ? 1 : 0);
  for (const auto& [started, file] : files) {
    if (started >= oldest && total <= settings.max_request_bytes && count <= kMaxFiles) break;
    remove(file.first, gone);
    total -= file.second;
    --count;
  }
}

// Throws kResource if the file alone is past the limit.
void keep_request(const fs::path& state_folder, const HistorySettings& settings, const Entry& entry,
                  std::string_view contents) {
  if (contents.size() > settings.max_request_bytes) {
    fail(Fault::kResource, "it takes ", format_size(contents.size()),
         ", which is more than history.max_requests_size");
  }
  const fs::path folder = folder_in(state_folder);
  mkdir(folder.c_str(), S_IRWXU);
  permissions(folder, fs::perms::owner_all);
  prune_requests(state_folder, settings, WallTime::min(), contents.size());
  write_private_file(kept_request_path(state_folder, entry), contents);
}

constexpr std::chrono::minutes kPruneInterval{10};

uint64_t bytes_of(const filecoin::Request& request) {
  uint64_t bytes = sizeof request + request.vanilla_proof.size();
  for (const std::string& proof : request.vanilla_proofs) {
    bytes += sizeof(std::string) + proof.size();
  }
  return bytes;
}

}  // namespace

bool is_worth_keeping(const Entry& entry) {
  return entry.slow || entry.outcome == "failed" || entry.outcome == "timed_out";
}

fs::path kept_request_path(const fs::path& state_folder, const Entry& entry) {
  return folder_in(state_folder) /
         std::format("{}-{}.json", entry.started.time_since_epoch().count(), entry.number);
}

bool has_kept_request(const fs::path& state_folder, const Entry& entry) {
  std::error_code unreadable;
  return exists(kept_request_path(state_folder, entry), unreadable);
}

void write_private_file(const fs::path& path, std::string_view contents) {
  write_file(path, contents, fs::perms::owner_read | fs::perms::owner_write);
}

void RequestKeeper::run(const std::stop_token& stop, CpuNanoseconds& cpu) {
  Expiry expiry(settings_.max_age);
  while (true) {
    std::unique_lock lock(mutex_);
    const bool has_one =
        arrived_.wait_for(lock, stop, kPruneInterval, [&] { return !waiting_.empty(); });
    if (!has_one && stop.stop_requested()) return;
    std::pair<Entry, Request> next;
    if (has_one) {
      next = std::move(waiting_.front());
      waiting_.pop_front();
    }
    lock.unlock();
    const CpuTimer timer(cpu);
    try {
      if (has_one) {
        keep_request(folder_, settings_, next.first, encode_(*next.second));
      } else {
        prune_requests(folder_, settings_, expiry.cutoff(wall_now(), Clock::now()), 0);
      }
    } catch (const std::exception& error) {
      if (has_one) drop(error.what());
    }
  }
}

RequestKeeper::Request RequestKeeper::hold(const Request& request) const {
  const uint64_t bytes = bytes_of(*request);
  const uint64_t before = held_bytes_->fetch_add(bytes);
  const auto let_go = [request, bytes, total = held_bytes_](const auto* /*same*/) {
    *total -= bytes;
  };
  const Request held(request.get(), let_go);
  return before == 0 || before + bytes <= most_held_bytes_ ? held : nullptr;
}

void RequestKeeper::keep(Entry entry, Request request) {
  if (!request) {
    drop("too many requests were waiting to be written");
    return;
  }
  const std::scoped_lock lock(mutex_);
  waiting_.emplace_back(std::move(entry), std::move(request));
  arrived_.notify_one();
}

void RequestKeeper::drop(std::string_view reason) {
  if (dropped_++ > 0) return;
  log_warn("a job's request could not be kept; further ones are only counted",
           {{"reason", reason}});
}

}  // namespace filprove::telemetry
