// What the scheduler promises, whatever happens.
#include <iostream>

#include "base/bytes.h"
#include "engine/simulation/world.h"

namespace filprove::engine::simulation {

void World::require(bool holds, const char* promise, JobId job) const {
  if (holds) return;
  for (const auto& [id, other] : core_->state().jobs) {
    if (!trace_) break;
    std::cout << "job " << id % kFirstOwnJob << " (" << filecoin::names_of(other.kind).id << ") is "
              << state_name(other.state) << ": " << why_waiting(core_->state(), other) << '\n';
  }
  throw std::logic_error(concat("broken at ", format_duration(now_.time_since_epoch()), " for job ",
                                job % kFirstOwnJob, ": ", promise));
}

void World::check() {
  const State& state = core_->state();
  for (size_t card = 0; card < gpus_.size(); ++card) {
    gpus_[card].was_lost = state.cards[card].state == CardState::kLost;
    require(!gpus_[card].was_lost || !gpus_[card].is_sound(), "a sound card is never taken out");
  }
  require(!state.wake_at || *state.wake_at > now_, "the core's alarm lies ahead");
  for (const JobId id : open_calls_) {
    const Call& call = calls_.at(id);
    const bool is_served = std::ranges::any_of(busy_, [&](const auto& each) {
      return each.second.task.job == id && !state.tasks.at(each.first).is_abandoned;
    });
    const bool is_being_read = call.is_admitted && !call.is_accepted;
    require(state.jobs.contains(id), "no job vanishes", id);
    require(is_served || is_being_read || !why_waiting(state, state.jobs.at(id)).empty(),
            "nothing waits without a reason", id);
  }
  check_accounts();
  check_keys();
}

void World::check_keys() const {
  const auto is_running = [&](const auto& is_such) {
    return std::ranges::any_of(busy_, [&](const auto& each) {
      return !each.second.is_stopped && is_such(each.second.task);
    });
  };
  require(!is_running([](const Task& task) { return task.reads_ahead; }) ||
              !is_running([](const Task& task) { return task.kind == TaskKind::kCheckKey; }),
          "no check of a key takes the disk from a WindowPoSt that reads ahead");
  for (const auto& [id, key] : core_->state().keys) {
    require(!key.is_checked || keys_.at(id).was_checked, "a check that gave way does not count");
  }
}

void World::check_turn_of_derivation(WorkerId worker) const {
  for (const auto& [id, job] : core_->state().jobs) {
    const auto place = job.workers.find(worker);
    const bool could_run = job.is_callers() && !job.steps.empty() && place != job.workers.end() &&
                           place->second.warmth == Placement::kWarm && !place->second.retry_at;
    require(!could_run || now_ >= sealing_turn_ends_,
            "a derivation leaves at least half of the time to waiting jobs", id);
  }
}

void World::check_alarm(Time next_event) {
  if (next_event == now_) return;
  now_ = next_event - Clock::duration(1);
  require(core_->step(Tick(), now_).empty(), "time alone changes nothing before the core's alarm");
}

void World::check_accounts() const {
  std::array<size_t, kJobClasses> slots{};
  for (const JobId id : open_calls_) {
    if (calls_.at(id).is_admitted) ++slots[class_of(calls_.at(id).kind)];
  }
  require(slots[kSealing] <= settings_.max_sealing_jobs, "the queue holds no more than its slots");

  std::array<uint64_t, kJobClasses> work{};
  for (const auto& [id, job] : core_->state().jobs) {
    const uint64_t taken = calls_.at(id).bytes_held;
    // What a stopped examination took stays on our books until the job is released.
    require(taken <= job.bytes_held || job.state >= JobState::kRestarting,
            "memory is approved before it is taken", id);
    work[job.job_class()] += std::min(taken, job.bytes_held);
  }
  uint64_t held = 0;
  for (const auto& [id, key] : keys_) held += key.shared_copy;
  require(held <= bytes_in_copies(core_->state()), "a key's copy is approved before it is filled");
  for (size_t level = 0; level < kJobClasses; ++level) {
    require(slots[level] == core_->state().slots[level].jobs, "the slots are counted right");
    held += work[level];
    require(held <= shares_.ceilings[level], "host memory is not overdrawn");
  }
}

// A PoSt is owed as long as its key has been good, the disk has answered, and one card has been
// sound and had room, from its arrival on.
void World::note_what_is_provable() {
  for (const JobId id : open_calls_) {
    Call& call = calls_.at(id);
    if (!call.due) continue;
    const CircuitId circuit{call.kind, kSector};
    const File& key = disk_.at(circuit).params;
    std::erase_if(call.able_cards, [&](size_t card) {
      const Gpu& gpu = gpus_[card];
      return !gpu.is_sound() ||
             gpu.neighbour_bytes + needs_of(circuit).least.device_bytes + (512 * kMiB) > gpu.bytes;
    });
    // A card that hangs never gives back the host memory of its keys. Then only the reserve is
    // sure.
    const bool lacks_memory =
        witness_bytes(circuit) > *settings_.post_reserve && std::ranges::any_of(gpus_, &Gpu::hangs);
    if (lacks_memory || call.able_cards.empty() || key.version == 0 || key.is_corrupt ||
        disk_hangs_ > 0 || is_leaving_) {
      call.due.reset();
    }
    require(!call.due || now_ < *call.due, "no PoSt is late that the host had time to prove", id);
  }
}

void World::check_at_rest() const {
  const State& state = core_->state();
  require(open_calls_.empty() && state.jobs.empty(), "every job ends");
  for (size_t level = 0; level < kJobClasses; ++level) {
    require(state.slots[level].jobs == 0 && state.slots[level].bytes == 0 &&
                state.work_bytes[level] == 0,
            "every account returns to zero");
  }
  for (const auto& [id, key] : state.keys) require(key.users == 0, "no key stays in use");
}

}  // namespace filprove::engine::simulation
