#include "daemon/overlap.h"

#include <sys/socket.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "engine/core/rank.h"

namespace filprove::engine {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Counts, pending, in_progress, completed, failed,
                                                cancelled, refused, timed_out, waiting, blocked)
}

namespace filprove::daemon {
namespace {

using engine::JobStatus;
using nlohmann::json;
using std::chrono::milliseconds;

// A peer that has frozen keeps nothing from us.
constexpr std::chrono::seconds kTimeToRenew{5};
// These keep a message within a socket's buffer.
constexpr size_t kMaxMessageBytes = 200'000;
constexpr size_t kMaxJobsTold = 100;
constexpr size_t kMaxReasonBytes = 400;

void send_to(const Descriptor& peer, const json& message) {
  const std::string text = message.dump(-1, ' ', false, json::error_handler_t::replace);
  send(peer.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

int64_t in_ms(Clock::duration time) { return duration_cast<milliseconds>(time).count(); }

filecoin::Kind kind_in(const json& object) {
  const auto kind = object.at("kind").get<filecoin::Kind>();
  std::ignore = filecoin::names_of(kind);  // throws for one that only a later release knows
  return kind;
}

engine::Status status_in(const json& message) {
  engine::Status status;
  for (const json& job : message.at("jobs")) {
    JobStatus& shown = status.jobs.emplace_back(job.at("id"), kind_in(job));
    if (job.contains("circuit"))
      shown.circuit = filecoin::CircuitId::parse(job["circuit"].get<std::string>());
    shown.priority =
        std::min(job.at("priority").get<engine::Priority>(), engine::Priority::kCritical);
    shown.stage = std::min(job.at("stage").get<engine::Stage>(), engine::Stage::kVerifying);
    shown.age = milliseconds(job.at("age_ms"));
    shown.steps = job.at("steps");
    shown.steps_done = job.at("steps_done");
    shown.waiting_for = job.at("waiting_for");
    shown.state = engine::kInReplacedDaemon;
    shown.reason = job.at("reason");
  }
  for (const json& counts : message.at("counts")) status.counts[kind_in(counts)] = counts;
  for (const json& failure : message.at("failures")) {
    status.failures.emplace_back(failure.at("job"), kind_in(failure),
                                 std::min(failure.at("fault").get<Fault>(), Fault::kCancelled),
                                 failure.at("reason"),
                                 Clock::now() - milliseconds(failure.at("age_ms")));
  }
  return status;
}

bool is_own(const JobStatus& job) { return job.state != engine::kInReplacedDaemon; }

}  // namespace

void Overlap::begin_with_successor(Descriptor successor) {
  successor_ = {std::move(successor)};
  handed_over_at_ = Clock::now();
  counts_at_handover_ = engine_.status().counts;
  exchange();
}

void Overlap::exchange() {
  if (!predecessor_.connection && !successor_.connection) return;
  for (Peer* const peer : {&predecessor_, &successor_}) {
    const std::string text = receive(*peer);
    try {
      if (text.empty()) continue;
      const json message = json::parse(text);
      peer->needed_cards_at = message.at("needs_cards") ? Clock::now() : Clock::time_point();
      if (peer == &predecessor_) of_predecessor_ = status_in(message);
    } catch (const std::exception& error) {
      log_debug("the other daemon is not understood", {{"reason", error.what()}});
    }
  }
  if (!predecessor_.connection) {
    of_predecessor_.jobs.clear();
    for (auto& [kind, counts] : of_predecessor_.counts) {
      counts.pending = counts.in_progress = counts.waiting = counts.blocked = 0;
    }
  }
  engine_.report_predecessor(of_predecessor_);

  const auto needs_cards = [](const Peer& peer) {
    return peer.connection && Clock::now() < peer.needed_cards_at + kTimeToRenew;
  };
  const bool is_asked = needs_cards(predecessor_) || needs_cards(successor_);
  if (std::exchange(makes_way_, is_asked) != is_asked) engine_.make_way(is_asked);
  const engine::Status status = engine_.status();
  if (successor_.connection) tell_successor(status);
  if (predecessor_.connection) tell_predecessor(status);
}

// Our jobs came first. Once one has found a card full, they keep the cards until all are done.
void Overlap::tell_successor(const engine::Status& status) {
  successor_.is_asked |= std::ranges::any_of(status.jobs, &JobStatus::lacks_card_memory);
  json message = {{"needs_cards", successor_.is_asked && !status.jobs.empty()},
                  {"jobs", json::array()},
                  {"counts", json::array()},
                  {"failures", json::array()}};
  for (const JobStatus& job :
       std::span(status.jobs).first(std::min(status.jobs.size(), kMaxJobsTold))) {
    json& told = message["jobs"].emplace_back(
        json{{"id", job.id},
             {"kind", job.kind},
             {"priority", job.priority},
             {"stage", job.stage},
             {"age_ms", in_ms(job.age)},
             {"steps", job.steps},
             {"steps_done", job.steps_done},
             {"waiting_for", job.waiting_for.substr(0, kMaxReasonBytes)},
             {"reason", job.reason.substr(0, kMaxReasonBytes)}});
    if (job.circuit) told["circuit"] = job.circuit->name();
  }
  for (auto [kind, counts] : status.counts) {
    using engine::Counts;
    for (const auto total : {&Counts::completed, &Counts::failed, &Counts::cancelled,
                             &Counts::refused, &Counts::timed_out}) {
      counts.*total -= counts_at_handover_[kind].*total;
    }
    message["counts"].emplace_back(counts)["kind"] = kind;
  }
  for (const engine::Failure& failure : status.failures) {
    if (failure.when < handed_over_at_) continue;
    message["failures"].push_back({{"job", failure.job},
                                   {"kind", failure.kind},
                                   {"fault", failure.fault},
                                   {"reason", failure.reason.substr(0, kMaxReasonBytes)},
                                   {"age_ms", in_ms(Clock::now() - failure.when)}});
  }
  send_to(successor_.connection, message);
}

// PoSt goes first across both daemons.
void Overlap::tell_predecessor(const engine::Status& status) {
  bool has_post = false;
  for (const JobStatus& job : status.jobs) {
    if (!is_own(job) || engine::class_of(job.kind) == engine::kSealing) continue;
    has_post = true;
    predecessor_.is_asked |= job.lacks_card_memory;
  }
  predecessor_.is_asked &= has_post;
  send_to(predecessor_.connection, {{"needs_cards", predecessor_.is_asked}});
}

std::string Overlap::receive(Peer& peer) {
  std::string latest;
  // A peer that has gone with our messages unread is reported once, ahead of its own last ones.
  for (std::string buffer(kMaxMessageBytes, '\0'); peer.connection;) {
    const ssize_t count = recv(peer.connection.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0) latest = buffer.substr(0, count);
    if (count < 0 && errno == EAGAIN) break;
    if (count == 0 || (count < 0 && errno != ECONNRESET)) peer.connection = {};
  }
  return latest;
}

}  // namespace filprove::daemon
