#include "base/error.h"

#include <algorithm>
#include <array>

#include "base/cause.h"

namespace filprove {
namespace {

struct CauseTraits {
  Cause cause;
  std::string_view name;
  bool passes;  // by itself, whatever the fault
};

constexpr auto kCauses = std::to_array<CauseTraits>({
    {Cause::kOther, "other", false},
    {Cause::kSystemCall, "system_call", false},
    {Cause::kFaultySectors, "faulty_sectors", false},
    {Cause::kQueueFull, "queue_full", true},
    {Cause::kStopping, "stopping", true},
    {Cause::kCardTaken, "card_taken", true},
    {Cause::kCardFull, "card_full", true},
    {Cause::kDeadline, "deadline", false},
});

const CauseTraits& traits(Cause cause) {
  return *std::ranges::find(kCauses, cause, &CauseTraits::cause);
}

}  // namespace

std::string_view cause_name(Cause cause) { return traits(cause).name; }

Cause cause_named(std::string_view name) {
  const auto* found = std::ranges::find(kCauses, name, &CauseTraits::name);
  return found == kCauses.end() ? Cause::kOther : found->cause;
}

bool Error::can_retry() const {
  return traits(cause_).passes || fault_ == Fault::kDevice || fault_ == Fault::kMachine;
}

Error Error::about_file(std::string path) const {
  Error error = *this;
  error.file_ = std::move(path);
  return error;
}

Error Error::about_sectors(std::vector<uint64_t> numbers) const {
  Error error = *this;
  error.sectors_ = std::move(numbers);
  return error;
}

Error Error::prefixed(const std::string& context) const {
  return Error(fault_, cause_, context + what()).about_file(file_).about_sectors(sectors_);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Fault::kResource, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {Fault::kMachine, error.what()};
  }
}

}  // namespace filprove
