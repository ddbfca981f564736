#include "frontends/lotus/link.h"

#include <absl/strings/str_join.h>
#include <netdb.h>

#include <algorithm>

#include "base/descriptor.h"
#include "engine/engine.h"

namespace filprove::frontends::lotus {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// The first rounds are quick, while the key folder is being looked at.
constexpr milliseconds kFirstPause{50};
constexpr milliseconds kPause = seconds(1);
constexpr seconds kBetweenSurveys{10};
constexpr seconds kBetweenListings = std::chrono::minutes(30);
// After a miner's start its storage workers come back one by one, and while something is wrong the
// operator may be changing URLs.
constexpr seconds kBetweenEarlyListings{30};

// This host's address on the way to the other, or nothing. No packet is sent.
std::string address_towards(const std::string& host, int family) {
  const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &wanted, &found) != 0) return "";
  const std::shared_ptr<addrinfo> owner(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    const Descriptor probe(socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* const own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> text{};
    if (connect(probe.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        getsockname(probe.get(), own, &size) == 0 &&
        getnameinfo(own, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      return text.data();
    }
  }
  return "";
}

}  // namespace

Address listen_address(const LotusSettings& settings, const ApiInfo& miner) {
  Address address = Address::parse(settings.listen);
  if (address.host == "0.0.0.0" && address_towards(miner.host, AF_INET).empty() &&
      !address_towards(miner.host, AF_INET6).empty()) {
    address.host = "::";
  }
  return address;
}

Address advertised_address(const LotusSettings& settings, const ApiInfo& miner, Address listening) {
  Address address =
      settings.advertise.empty() ? std::move(listening) : Address::parse(settings.advertise);
  if (address.host != "0.0.0.0" && address.host != "::") return address;
  address.host = address_towards(miner.host, address.host == "::" ? AF_UNSPEC : AF_INET);
  if (address.host.empty()) {
    fail(Fault::kMachine, "this host has no address on the way to ", miner.host,
         "; set lotus.advertise");
  }
  return address;
}

MinerLink::MinerLink(engine::Engine& engine, const ApiInfo& miner, const LotusSettings& settings)
    : engine_(engine), miner_(miner), settings_(settings) {
  std::map<std::string_view, std::vector<Task>> by_path;
  for (const filecoin::Kind kind : settings.tasks) {
    by_path[Task::of(kind).path].push_back(Task::of(kind));
  }
  for (const auto& [path, tasks] : by_path) sessions_.emplace_back(tasks);
}

void MinerLink::start(Address listening, std::function<void(uint64_t)> identified) {
  report("");
  watcher_.repeat([this, listening = std::move(listening), identified = std::move(identified),
                   pause = std::make_shared<milliseconds>(kFirstPause)] {
    std::string problem;
    try {
      if (!is_draining_) watch(listening, identified);
    } catch (const Error& error) {
      if (error.fault() != Fault::kCancelled) problem = error.what();
    }
    if (std::exchange(last_problem_, problem) != problem && !problem.empty()) {
      log_warn("cannot use the miner", {{"reason", problem}});
    }
    report(problem);
    return std::exchange(*pause, std::min(*pause * 3 / 2, kPause));
  });
  if (has_post()) surveyor_.repeat([this] { return survey(); });
}

void MinerLink::stop() {
  watcher_.stop();
  surveyor_.stop();
}

Session* MinerLink::session_at(std::string_view path) {
  const auto found = std::ranges::find(sessions_, path, &Session::path);
  if (found != sessions_.end()) return &*found;
  // lotus-worker's commands know no other.
  return path == kTasks.front().path ? &sessions_.front() : nullptr;
}

Ability MinerLink::ability() const {
  Ability ability{engine_.status(), sector_bytes_};
  ability.is_draining = is_draining_ || ability.status.draining;
  return ability;
}

bool MinerLink::must_linger() const {
  return is_draining_ && std::ranges::any_of(sessions_, [](const Session& session) {
           return !session.is_post() && session.may_get_work();
         });
}

bool MinerLink::has_post() const { return std::ranges::any_of(sessions_, &Session::is_post); }

void MinerLink::watch(const Address& listening, const std::function<void(uint64_t)>& identified) {
  MinerClient client(miner_, watcher_.stop_token());
  // A miner that has restarted has another, and has forgotten its workers.
  const std::string miner_session = client.call("Session").string();
  if (miner_session != miner_session_) {
    const MinerIdentity identity = client.identify();
    sector_bytes_ = identity.sector_bytes;
    identified(identity.id);
    miner_session_ = miner_session;
    has_miner_started_ = true;
  }
  const Address address = advertised_address(settings_, miner_, listening);
  const Ability now = ability();
  // Once a PoSt session is registered, the miner no longer proves by itself.
  const std::optional<StorageSurvey> seen = storage();
  for (Session& session : sessions_) {
    if (session.is_post() && !seen) continue;
    session.connect(client, miner_session, address, now, session.is_post() ? seen->problem() : "");
  }
}

std::optional<StorageSurvey> MinerLink::storage() const {
  const Lock lock(mutex_);
  return storage_;
}

Clock::duration MinerLink::survey() {
  if (sector_bytes_ == 0) return kFirstPause;
  MinerClient client(miner_, surveyor_.stop_token());
  const Clock::time_point now = Clock::now();
  StorageSurvey seen;
  try {
    const bool is_early = has_miner_started_.exchange(false);
    if (is_early || now >= next_listing_) {
      next_listing_ = now + kBetweenEarlyListings;
      paths_ = list_storage(client);
      if (!is_early) next_listing_ = now + kBetweenListings;
    }
    seen = survey_storage(client, paths_);
  } catch (const Error& error) {
    // A miner that does not list its storage must not keep PoSt from being offered.
    log_debug("cannot survey the miner's storage", {{"reason", error.what()}});
    seen = storage().value_or(seen);
  }
  if (!seen.silent.empty()) next_listing_ = std::min(next_listing_, now + kBetweenEarlyListings);
  const Lock lock(mutex_);
  if (!seen.silent.empty() && (!storage_ || storage_->silent != seen.silent)) {
    log_warn("the miner's storage does not answer", {{"urls", absl::StrJoin(seen.silent, " ")}});
  }
  storage_ = seen;
  return seen.problem().empty() ? Clock::duration(kBetweenSurveys) : kPause;
}

void MinerLink::report(const std::string& problem) {
  const StorageSurvey seen = storage().value_or(StorageSurvey());
  for (const Session& session : sessions_) {
    engine::LinkStatus link = session.status();
    if (session.is_post()) {
      link.silent_storage.assign(seen.silent.begin(), seen.silent.end());
      if (link.problem.empty()) link.problem = seen.problem();
    }
    if (!problem.empty()) link.problem = problem;
    engine_.report_link(std::move(link));
  }
}

}  // namespace filprove::frontends::lotus
