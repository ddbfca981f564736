#include "telemetry/history/request_keeper.h"

#include "base/log.h"
#include "telemetry/history/kept_requests.h"

namespace filprove::telemetry {
namespace {

constexpr std::chrono::minutes kPruneInterval{10};

uint64_t bytes_of(const filecoin::Request& request) {
  uint64_t bytes = sizeof request + request.vanilla_proof.size();
  for (const std::string& proof : request.vanilla_proofs) {
    bytes += sizeof(std::string) + proof.size();
  }
  return bytes;
}

}  // namespace

void RequestKeeper::run(const std::stop_token& stop, CpuNanoseconds& cpu) {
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
        keep_request(options_.state_folder, options_.settings, next.first,
                     options_.encode_request(*next.second));
      } else {
        prune_requests(options_.state_folder, options_.settings);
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
