#include "telemetry/history/kept_requests.h"

#include <sys/stat.h>

#include <charconv>
#include <format>
#include <map>

#include "base/file.h"

namespace filprove::telemetry {
namespace {

namespace fs = std::filesystem;

// A flood of tiny bad requests must not make the folder slow to list.
constexpr size_t kMaxFiles = 1000;

fs::path folder_in(const fs::path& state_folder) { return state_folder / "requests"; }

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

void keep_request(const fs::path& state_folder, const HistorySettings& settings, const Entry& entry,
                  std::string_view contents) {
  if (contents.size() > settings.max_request_bytes) {
    fail(Fault::kResource, "it takes ", format_size(contents.size()),
         ", which is more than history.max_requests_size");
  }
  const fs::path folder = folder_in(state_folder);
  mkdir(folder.c_str(), S_IRWXU);
  permissions(folder, fs::perms::owner_all);
  prune_requests(state_folder, settings, contents.size());
  write_private_file(kept_request_path(state_folder, entry), contents);
}

void prune_requests(const fs::path& state_folder, const HistorySettings& settings, uint64_t room) {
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
  const WallTime oldest = wall_now() - settings.max_age;
  size_t count = files.size() + (room > 0 ? 1 : 0);
  for (const auto& [started, file] : files) {
    if (started >= oldest && total <= settings.max_request_bytes && count <= kMaxFiles) break;
    remove(file.first, gone);
    total -= file.second;
    --count;
  }
}

void write_private_file(const fs::path& path, std::string_view contents) {
  write_file(path, contents, fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace filprove::telemetry
