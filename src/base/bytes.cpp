#include "base/bytes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <span>

#include "base/error.h"

namespace filprove {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

constexpr uint64_t kSecond = 1000;
constexpr uint64_t kHour = 3600 * kSecond;

constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"kib", kKiB},
                                                 {"mib", kMiB},
                                                 {"gib", kGiB},
                                                 {"tib", kTiB},
                                                 {"kb", 1'000},
                                                 {"mb", 1'000'000},
                                                 {"gb", 1'000'000'000},
                                                 {"tb", 1'000'000'000'000}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"", kSecond},
                                                 {"ms", 1},
                                                 {"s", kSecond},
                                                 {"m", 60 * kSecond},
                                                 {"min", 60 * kSecond},
                                                 {"h", kHour},
                                                 {"d", 24 * kHour}});

// Reads terms, each a decimal number and a unit, from left to right.
class TermReader {
 public:
  TermReader(std::string_view text, std::string_view noun, std::string_view advice)
      : text_(text), noun_(noun), advice_(advice), rest_(text) {
    take(kSpaces);
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool had_unit() const { return had_unit_; }

  // The next term in the smallest unit, rounded down.
  uint64_t next(std::span<const Unit> units, uint64_t most) {
    const std::string_view whole = take(kDigits);
    if (whole.empty()) refuse(rest_.starts_with('-') ? "it is negative" : "a number is missing");
    const std::string_view fraction = take(".", 1).empty() ? "0" : take(kDigits);
    if (fraction.empty()) refuse("no digit follows the point");
    if (rest_.starts_with(',')) refuse("a comma could mean thousands or decimals");
    take(kSpaces);
    const uint64_t factor = next_unit(units);
    take(kSpaces);

    unsigned __int128 value = 0;
    for (const char digit : whole) {
      value = (value * 10) + (static_cast<uint64_t>(digit - '0') * factor);
      if (value > most) refuse("it is too large");
    }
    uint64_t part = 0;
    for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
      if (factor == 1 && *digit != '0') refuse("it has a fraction of the smallest unit");
      part = (part + (static_cast<uint64_t>(*digit - '0') * factor)) / 10;
    }
    if (value + part > most) refuse("it is too large");
    return static_cast<uint64_t>(value + part);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    constexpr size_t kMaxShown = 64;
    fail(Fault::kUsage, '"', text_.substr(0, kMaxShown), "\" is not a ", noun_, ": ", cause, "; ",
         advice_);
  }

 private:
  static constexpr std::string_view kSpaces = " \t\r\n";
  static constexpr std::string_view kDigits = "0123456789";
  static constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

  std::string_view take(std::string_view characters, size_t most = std::string_view::npos) {
    const std::string_view run =
        rest_.substr(0, std::min(most, rest_.find_first_not_of(characters)));
    rest_.remove_prefix(run.size());
    return run;
  }

  uint64_t next_unit(std::span<const Unit> units) {
    std::string name(take(kLetters));
    for (char& letter : name) letter |= 'a' - 'A';
    had_unit_ = !name.empty();
    const auto unit = std::ranges::find(units, name, &Unit::name);
    if (unit != units.end()) return unit->factor;
    const bool ambiguous = std::ranges::find(units, name + "ib", &Unit::name) != units.end();
    refuse(ambiguous ? "its unit could mean a power of 1,000 or of 1,024" : "its unit is unknown");
  }

  std::string_view text_;
  std::string_view noun_;
  std::string_view advice_;
  std::string_view rest_;
  bool had_unit_ = false;
};

}  // namespace

uint64_t parse_size(std::string_view text) {
  TermReader reader(text, "size", "write it as in 32GiB, 512MiB, 10GB or a number of bytes");
  const uint64_t bytes = reader.next(kSizeUnits, std::numeric_limits<uint64_t>::max());
  if (!reader.at_end()) reader.refuse("there is more after it");
  return bytes;
}

std::string format_size(uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kNames = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1023.95 && unit + 1 < kNames.size(); ++unit) value /= 1024;
  return std::format("{:.{}f} {}", value, value == std::floor(value) ? 0 : 1, kNames.at(unit));
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr uint64_t kMax = kHour * 24 * 365 * 100;
  TermReader reader(text, "duration", "write it as in 500ms, 30s, 5m or 1h30m");
  uint64_t total = reader.next(kTimeUnits, kMax);
  while (!reader.at_end()) {
    if (!reader.had_unit()) reader.refuse("a unit is missing");
    total += reader.next(kTimeUnits, kMax - total);
    if (!reader.had_unit()) reader.refuse("a unit is missing");
  }
  return std::chrono::milliseconds(total);
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  if (seconds < 0.009995) return std::format("{:.2f} ms", seconds * 1e3);
  if (seconds < 0.9995) return std::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 99.995) return std::format("{:.2f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return std::format("{}m {:02}s", whole / 60, whole % 60);
  return std::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace filprove
