#include "engine/simulation/world.h"

#include <iostream>

#include "base/bytes.h"
#include "base/cause.h"

namespace filprove::engine::simulation {
namespace {

using filecoin::Kind;

constexpr std::array kKinds = {Kind::kPorep, Kind::kSnap, Kind::kWindowPost, Kind::kWinningPost};
constexpr uint64_t kBusyMs = 120'000;  // calls and faults begin within this time
// Well within what the chain allows.
constexpr std::chrono::seconds kTimeForBlock{15};
constexpr std::chrono::minutes kTimeForWindow{10};

}  // namespace

World::World(uint64_t seed, Tally& tally, bool trace)
    : random_(seed), tally_(tally), trace_(trace) {}

void World::after(uint64_t time, std::function<void()> deed) {
  agenda_.emplace(now_ + Duration(time), std::move(deed));
}

void World::set_up() {
  settings_.key_scan_interval = std::chrono::seconds(20);
  settings_.watch_keys = !one_in(8);
  settings_.checks_keys = one_in(2);
  settings_.tunes_unasked = one_in(3);
  settings_.derives_unasked = one_in(3);
  settings_.reserve_for_post = one_in(2);
  settings_.max_sealing_jobs = number(1, 8);
  settings_.max_waiting_calls = number(0, 8);
  settings_.lookahead = number(0, 3);
  settings_.idle_release = std::chrono::seconds(number(0, 60));
  settings_.eviction_min_idle = std::chrono::seconds(number(0, 60));
  settings_.memory_budget = number(14, 128) * kGiB;
  settings_.post_reserve = one_in(2) ? 5 * kGiB : kGiB;
  if (one_in(4)) settings_.preload = {{kKinds.at(number(0, 3)), kSector}};
  if (one_in(6)) settings_.derive = {{Kind::kSnap, kSector}};
  shares_ = Shares::divide(settings_, 1024 * kGiB);

  for (const Kind kind : kKinds) {
    Files& files = disk_[{kind, kSector}];
    files.params.version = ++versions_;
    if (class_of(kind) == kSealing && one_in(2)) files.derived.version = ++versions_;
  }
  std::vector<CardFacts> cards;
  gpus_.resize(number(1, 3));
  backends_.resize(2 * gpus_.size());
  for (size_t card = 0; card < gpus_.size(); ++card) {
    Gpu& gpu = gpus_[card];
    gpu.bytes = std::array{12, 16, 24, 80}.at(number(0, 3)) * kGiB;
    gpu.is_open = card == 0 || card + 1 < gpus_.size() || !one_in(4);
    backends_[2 * card].limit = gpu.bytes - (2 * kGiB);
    backends_[(2 * card) + 1].limit = 512 * kMiB;
    cards.push_back({concat("gpu", card), true, {backends_[2 * card].limit, 512 * kMiB}, "", true});
    if (gpu.is_open) continue;
    cards.back().limit_bytes.clear();
    after(number(0, kBusyMs), [this, card] { gpus_[card].is_open = true; });
  }
  core_.emplace(settings_, shares_, cards, now_);
}

void World::plan_callers() {
  for (uint64_t bursts = number(0, 3); bursts > 0; --bursts) {
    const uint64_t start = number(0, kBusyMs);
    for (uint64_t count = number(1, 6); count > 0; --count) {
      const Kind kind = one_in(8) ? Kind::kTrees : one_in(4) ? Kind::kSnap : Kind::kPorep;
      after(start + number(0, 3000), [this, kind] { call(kind); });
    }
    // So that PoSt often meets a backlog.
    if (one_in(2)) after(start + number(0, 20'000), [this] { call(Kind::kWindowPost); });
    if (one_in(2)) after(start + number(0, 20'000), [this] { call(Kind::kWinningPost); });
  }
  for (uint64_t count = number(1, 5); count > 0; --count) {
    const Kind kind = one_in(2) ? Kind::kWindowPost : Kind::kWinningPost;
    after(number(0, kBusyMs), [this, kind] { call(kind); });
  }
  const auto any_circuit = [&] { return CircuitId{kKinds.at(number(0, 3)), kSector}; };
  if (one_in(4)) {
    after(number(0, kBusyMs), [this, id = any_circuit()] { tell(PreloadAsked{++last_call_, id}); });
  }
  if (one_in(4)) after(number(0, kBusyMs), [this, id = any_circuit()] { tell(EvictAsked{id}); });
  if (one_in(10)) after(number(0, kBusyMs), [this] { tell(Reconfigured()); });
}

void World::for_a_while(std::function<void(bool)> change) {
  const uint64_t start = number(0, kBusyMs);
  after(start, [change] { change(true); });
  after(start + (one_in(4) ? number(100'000, 200'000) : number(100, 30'000)),
        [change = std::move(change)] { change(false); });
}

void World::plan_faults() {
  for (uint64_t count = number(0, 4); count > 0; --count) {
    Gpu& gpu = gpus_[number(0, gpus_.size() - 1)];
    Files& files = disk_.at({kKinds.at(number(0, 3)), kSector});
    const uint64_t when = number(0, kBusyMs);
    switch (number(0, 13)) {
      case 0:
        after(when, [&gpu] { gpu.crashes = true; });
        break;
      case 1:
        after(when, [&gpu] { gpu.hangs = true; });
        break;
      case 2:
        after(when, [&gpu] { gpu.miscalculates = true; });
        break;
      case 3:
      case 4:
      case 5:  // A neighbour takes what is free, and then what we give back.
        for_a_while([&gpu, wish = one_in(4) ? gpu.bytes : number(0, gpu.bytes)](bool has_come) {
          gpu.neighbour_bytes = has_come ? wish : 0;
        });
        break;
      case 6:
        for_a_while([this](bool hangs) {
          disk_hangs_ += hangs ? 1 : -1;
          for (const auto& [id, busy] : busy_) {
            if (busy.is_hung) after(0, [this, id] { end_task(id); });
          }
        });
        break;
      case 7:
        for_a_while([this, &files](bool is_gone) { files.params = {is_gone ? 0 : ++versions_}; });
        break;
      case 8:
        for_a_while([this, &files](bool is_corrupt) { files.params = {++versions_, is_corrupt}; });
        break;
      case 9:
        after(when, [this, &files] { files.derived = {++versions_, one_in(2)}; });
        break;
      case 10:
        after(when, [this, &files] { files.params = {++versions_}; });
        break;
      case 11:
        for_a_while([this](bool is_asked) { tell(WayAsked{is_asked}); });
        break;
      case 12:
        for_a_while([this](bool is_paused) { tell(SealingPaused{is_paused}); });
        break;
      default:  // A drain, which goes on taking PoSt.
        after(when, [this] {
          tell(BackgroundStopped());
          tell(IntakeRestricted{Intake::kPostFirst});
        });
        after(when + number(0, 60'000), [this] {
          tell(IntakeRestricted{Intake::kPostOnly});
          tell(AllCancelled{kSealing, Error(Fault::kCancelled, Cause::kStopping, "a drain")});
        });
    }
  }
}

void World::call(Kind kind) {
  const JobId id = ++last_call_;
  Call& made = calls_[id] = {kind, kind == Kind::kTrees ? Purpose::kPieces : Purpose::kProof};
  open_calls_.insert(id);
  made.is_false = one_in(20);
  const bool is_cancelled = one_in(12);
  if (class_of(kind) != kSealing && !made.is_false && !is_cancelled) {
    made.due =
        now_ + (kind == Kind::kWindowPost ? std::chrono::seconds(kTimeForWindow) : kTimeForBlock);
    for (size_t card = 0; card < gpus_.size(); ++card) {
      if (core_->state().cards[card].state == CardState::kUp) made.able_cards.insert(card);
    }
    agenda_.emplace(*made.due, [] {});
  }
  if (is_cancelled) {
    after(number(0, 10'000), [this, id] {
      const Error error(Fault::kCancelled, "the caller has gone");
      calls_.at(id).is_accepted ? tell(Cancelled{id, error})
                                : tell(Withdrawn{id, Ending::kCancelled, error});
    });
  }
  note_what_is_provable();
  const uint64_t bytes = kind == Kind::kWinningPost ? 160 * kKiB : 50 * kMiB;
  tell(
      Applied{id, kind, bytes, concat(id), made.due || !one_in(4) ? Wait::kLimited : Wait::kNever});
}

void World::run() {
  set_up();
  plan_callers();
  plan_faults();
  tell(Tick());
  // The daemon's own timers never end, so the run does once the callers and faults have.
  const Time start = now_;
  const Time leave_at = one_in(10) ? now_ + Duration(number(0, kBusyMs)) : Time::max();
  for (uint64_t events = 0;; ++events) {
    require(events < 200'000 && now_ < start + std::chrono::hours(3), "the run comes to rest");
    const bool is_quiet = now_ > start + Duration(kBusyMs + 30'000) && open_calls_.empty();
    if (!is_leaving_ && (is_quiet || now_ >= leave_at)) {
      is_leaving_ = true;
      note_what_is_provable();
      tell(ShutDown());
    }
    const Time alarm = core_->state().wake_at.value_or(Time::max());
    if (agenda_.empty() && alarm == Time::max()) break;
    if (one_in(4)) check_alarm(agenda_.empty() ? alarm : std::min(alarm, agenda_.begin()->first));
    if (agenda_.empty() || alarm < agenda_.begin()->first) {
      now_ = alarm;
      tell(Tick());
      continue;
    }
    now_ = agenda_.begin()->first;
    const std::function<void()> deed = std::move(agenda_.extract(agenda_.begin()).mapped());
    deed();
    note_what_is_provable();
  }
  check_at_rest();
}

void World::tell(const Event& event) {
  ++tally_["events"];
  if (trace_) {
    std::cout << format_duration(now_.time_since_epoch()) << ": event " << event.index();
    if (const auto* ended = std::get_if<TaskEnded>(&event)) {
      std::cout << ", task " << ended->task << " ends "
                << (ended->error ? ended->error->what() : "");
    }
    std::cout << '\n';
  }
  for (const Action& action : core_->step(event, now_)) {
    std::visit([this](const auto& which) { act(which); }, action);
  }
  check();
}

void World::act(const Admit& admit) {
  require(!std::exchange(calls_.at(admit.job).is_admitted, true), "a call is admitted once");
  after(number(0, 300), [this, id = admit.job] {
    const Call& read = calls_.at(id);
    if (read.has_ended) return;
    const bool is_low = class_of(read.kind) == kSealing && one_in(5);
    tell(Submitted{id, read.purpose, concat(id), kMiB, is_low ? Priority::kLow : Priority::kDefault,
                   read.purpose == Purpose::kPieces ? kTreeBytes : 0});
  });
}

void World::act(const Accept& accept) {
  Call& accepted = calls_[accept.job];
  require(!accepted.is_accepted && !accepted.has_ended, "a job is accepted once", accept.job);
  accepted.is_accepted = true;
  accepted.kind = accept.kind;
  accepted.purpose = accept.purpose;
  open_calls_.insert(accept.job);
}

void World::act(const Start& start) {
  const Task& task = start.task;
  if (trace_) {
    std::cout << "  task " << task.id << " of kind " << static_cast<int>(task.kind) << " for job "
              << task.job % kFirstOwnJob << " on " << static_cast<int>(task.worker) << ", key "
              << task.key << ", evicting " << task.evict.size() << '\n';
  }
  require(task.job == 0 || calls_.at(task.job).has_ended == (task.kind == TaskKind::kRelease),
          "only a job that has not ended gets tasks", task.job);
  require(task.key == 0 || !keys_.at(task.key).is_closed, "a closed key is not used", task.job);
  busy_[task.id].task = task;
  task.worker == kOnHost ? start_on_host(task, start.order) : start_on_card(task);
}

void World::act(const Stop& stop) {
  Busy& busy = busy_.at(stop.task);
  busy.is_stopped = true;
  const TaskKind kind = busy.task.kind;
  const bool has_checkpoints = kind != TaskKind::kDrop && kind != TaskKind::kReleaseCard;
  if (busy.is_hung || !has_checkpoints) return;
  // It may also end by itself before the next checkpoint.
  after(number(1, 60), [this, id = stop.task] {
    if (!busy_.contains(id) || busy_.at(id).is_hung) return;
    busy_.at(id).finish = []() -> Report { fail(Fault::kCancelled, "stopped"); };
    end_task(id);
  });
}

void World::act(const PieceDone& done) {
  --calls_.at(done.job).pieces_left;
  after(number(0, 200), [this, job = done.job] { offer_piece(job); });
}

void World::act(const End& end) {
  Call& ended = calls_.at(end.job);
  if (trace_) {
    std::cout << "  job " << end.job % kFirstOwnJob << " ends "
              << (end.error ? end.error->what() : "") << '\n';
  }
  require(!std::exchange(ended.has_ended, true), "a job ends once", end.job);
  require(end.was_accepted == ended.is_accepted, "a job's end knows of its beginning", end.job);
  open_calls_.erase(end.job);
  ++tally_[concat("ended ", ending_name(end.ending))];
  if (!end.error && ended.purpose == Purpose::kProof) {
    require(ended.is_verified, "no proof is returned unverified", end.job);
  }
  if (!end.error && ended.purpose == Purpose::kPieces) {
    require(ended.pieces_left == 0, "every piece has run", end.job);
  }
  if (!ended.due) return;
  require(!end.error, "no PoSt fails that the host could prove", end.job);
  ++tally_["provable PoSts"];
}

void World::act(const Log& log) {
  if (trace_) std::cout << "  log: " << log.message << '\n';
  if (log.level >= LogLevel::kWarn) ++tally_[log.message.substr(0, log.message.find(':'))];
}

}  // namespace filprove::engine::simulation
