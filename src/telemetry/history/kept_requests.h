// The requests of failed and unusually slow jobs, as request files in the state folder's requests/.
//
// A file is named after its job's start and number, never its id. Only the owner can read them.
#pragma once

#include <filesystem>
#include <string_view>

#include "telemetry/history/entry.h"
#include "telemetry/history/settings.h"

namespace filprove::telemetry {

[[nodiscard]] bool is_worth_keeping(const Entry& entry);

// Where the job's request is, if it was kept.
std::filesystem::path kept_request_path(const std::filesystem::path& state_folder,
                                        const Entry& entry);
[[nodiscard]] bool has_kept_request(const std::filesystem::path& state_folder, const Entry& entry);

// Makes room by removing the oldest. Throws kResource if the file alone is past the limit.
void keep_request(const std::filesystem::path& state_folder, const HistorySettings& settings,
                  const Entry& entry, std::string_view contents);

// Removes those that are too old, and the oldest until `room` more bytes fit.
void prune_requests(const std::filesystem::path& state_folder, const HistorySettings& settings,
                    uint64_t room = 0);

// Like write_file, but a file that it makes is the owner's alone from its first byte.
void write_private_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace filprove::telemetry
