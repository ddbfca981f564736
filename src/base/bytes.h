// Sizes and durations as people write and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace filprove {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;
inline constexpr uint64_t kTiB = uint64_t{1} << 40;

// A number and a unit, in any case, with or without spaces: "32GiB", "32 gib", "1.5 TiB", "4096".
// KiB to TiB are powers of 1,024, and kB to TB powers of 1,000. Throws kUsage, naming the cause,
// for anything else, such as "32G", which could be either.
uint64_t parse_size(std::string_view text);

// "512 B", "32 GiB", "44.1 GiB". Rounded, so for people only.
std::string format_size(uint64_t bytes);

// Numbers with the units ms, s, m (or min), h and d: "5m", "1.5 s", "1h30m". A bare number is
// seconds. Throws kUsage, also above 100 years, so adding the result to a clock never overflows.
std::chrono::milliseconds parse_duration(std::string_view text);

// "0.42 ms", "125 ms", "7.31 s", "5m 03s", "2h 05m".
std::string format_duration(std::chrono::duration<double> duration);

}  // namespace filprove
