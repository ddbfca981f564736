#include "telemetry/post_ledger.h"

#include "base/log.h"

namespace filprove::telemetry {
namespace {

using filecoin::Kind;

// A miner waits for the last epoch's blocks during the first third of its own 30 seconds.
constexpr std::chrono::seconds kTimeForWinningPost{20};
// A whole proving window, of which the caller has used an unknown part.
constexpr std::chrono::minutes kTimeForWindowPost{30};

PostResult result_of(const JobRecord& record, Clock::duration allowed) {
  if (record.ending == Ending::kCancelled) return PostResult::kCancelled;
  if (record.ending != Ending::kDone) return PostResult::kLost;
  if (record.total > allowed) return PostResult::kLate;
  return record.total > allowed / 2 ? PostResult::kNearlyLate : PostResult::kOnTime;
}

void announce(const JobRecord& record, PostResult result, const Allowance& margin) {
  static constexpr auto kMessages = std::to_array<std::string_view>(
      {"", "a PoSt was nearly late", "a PoSt was late", "a PoSt was lost", "a PoSt was cancelled"});
  std::vector<LogField> fields = {{"job", record.job},
                                  {"kind", filecoin::names_of(record.kind).queue},
                                  {"miner", record.origin.miner},
                                  {"caller", record.origin.caller},
                                  {"outcome", ending_name(record.ending)},
                                  {"margin_ms", milliseconds(margin.time)},
                                  {"margin_is_estimate", margin.is_estimate}};
  if (record.error) fields.emplace_back("reason", record.error->what());
  log_record(result == PostResult::kNearlyLate ? LogLevel::kWarn : LogLevel::kError,
             kMessages.at(static_cast<size_t>(result)), fields);
}

}  // namespace

std::optional<Allowance> allowance_of(const JobRecord& record) {
  const Origin& origin = record.origin;
  if (origin.deadline && *origin.deadline != Clock::time_point::max()) {
    return Allowance{*origin.deadline - record.start, origin.deadline_is_estimate};
  }
  if (record.kind == Kind::kWinningPost) return Allowance{kTimeForWinningPost, true};
  if (record.kind == Kind::kWindowPost) return Allowance{kTimeForWindowPost, true};
  return std::nullopt;
}

void PostTally::add(PostResult result) {
  Count& count = results.at(static_cast<size_t>(result));
  count = {count.total + 1, Clock::now()};
}

PostLedger::PostLedger() : tallies_{{Kind::kWindowPost, {}}, {Kind::kWinningPost, {}}} {}

void PostLedger::job_ended(const JobRecord& record) {
  const std::optional<Allowance> allowance = allowance_of(record);
  if (!filecoin::names_of(record.kind).is_post || !allowance) return;
  const PostResult result = result_of(record, allowance->time);
  const Allowance margin{allowance->time - record.total, allowance->is_estimate};
  if (result != PostResult::kOnTime) announce(record, result, margin);
  const Lock lock(mutex_);
  PostTally& tally = tallies_[record.kind];
  tally.add(result);
  if (record.ending == Ending::kDone) tally.last_margin = margin;
}

std::map<Kind, PostTally> PostLedger::tallies() const {
  const Lock lock(mutex_);
  return tallies_;
}

}  // namespace filprove::telemetry
