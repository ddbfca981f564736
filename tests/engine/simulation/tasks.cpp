// The times and sizes are about those of 32 GiB sectors.
#include "base/bytes.h"
#include "base/cause.h"
#include "engine/simulation/world.h"

namespace filprove::engine::simulation {
namespace {

using filecoin::Kind;

keys::FileId id_of(uint64_t version) { return {.inode = version}; }

bool is_block(CircuitId circuit) { return circuit.kind == Kind::kWinningPost; }

}  // namespace

uint64_t World::key_bytes(CircuitId circuit) { return is_block(circuit) ? 180 * kMiB : 40 * kGiB; }

uint64_t World::witness_bytes(CircuitId circuit) {
  return circuit.kind == Kind::kWindowPost ? 4 * kGiB : 70 * kMiB;
}

groth16::Needs World::needs_of(CircuitId circuit) {
  const uint64_t scratch = is_block(circuit) ? 200 * kMiB : 9 * kGiB;
  return {{scratch, 100 * kMiB}, {scratch + key_bytes(circuit), 100 * kMiB}};
}

keys::KeyListing World::listing_of(CircuitId circuit) const {
  const auto list = [](const File& file) {
    return keys::FileListing{file.version == 0 ? ENOENT : 0, id_of(file.version)};
  };
  return {.params = list(disk_.at(circuit).params), .derived = list(disk_.at(circuit).derived)};
}

void World::run_task(TaskId id, uint64_t milliseconds, std::function<Report()> finish) {
  busy_.at(id).finish = std::move(finish);
  after(number(milliseconds / 2, milliseconds), [this, id] { end_task(id); });
}

bool World::reads_files(const Task& task) const {
  if (task.kind == TaskKind::kStep || task.kind == TaskKind::kWarm) {
    const auto& on_card = backends_[task.worker].on_card;
    return task.key != 0 &&
           (!on_card.contains(task.key) || on_card.at(task.key) < key_bytes(task.circuit));
  }
  return task.reads_ahead || task.kind == TaskKind::kTrial || task.kind == TaskKind::kExamine ||
         task.kind == TaskKind::kScan || task.kind == TaskKind::kLook ||
         task.kind == TaskKind::kCheckKey;
}

void World::end_task(TaskId id) {
  if (!busy_.contains(id)) return;
  Busy& busy = busy_.at(id);
  const Task task = busy.task;
  const bool is_on_card = task.worker != kOnHost;
  if ((is_on_card && gpus_[card_of(task.worker)].hangs) || (disk_hangs_ > 0 && reads_files(task))) {
    if (!std::exchange(busy.is_hung, true)) hang(id, 2);
    return;
  }
  TaskEnded ended{id};
  try {
    if (is_on_card && task.kind != TaskKind::kDrop && gpus_[card_of(task.worker)].crashes) {
      fail(Fault::kDevice, "an illegal address");
    }
    if (busy.is_hung && busy.is_stopped && task.kind != TaskKind::kDrop)
      fail(Fault::kCancelled, "stopped");
    ended.report = busy.finish();
  } catch (const Error& error) {
    ended.error = error;
  }
  busy_.erase(id);
  if (is_on_card) {
    backends_[task.worker].task = 0;
    ended.holdings = holdings_of(task.worker);
  }
  tell(ended);
}

// Tells of the silence as the runner would, at the moments that matter.
void World::hang(TaskId id, uint64_t seconds) {
  after(seconds == 2 ? 2000 : 60'000, [this, id, seconds] {
    if (!busy_.contains(id)) return;
    const Task task = busy_.at(id).task;
    const bool is_card = task.worker != kOnHost && gpus_[card_of(task.worker)].hangs;
    tell(Silent{id, std::chrono::seconds(seconds), is_card ? "" : "a key file"});
    if (seconds < 600) hang(id, seconds + 60);
  });
}

Looked World::look(const Task& task, const keys::LoadOrder& order) {
  const Files& files = disk_.at(order.id);
  Looked found{{.entry = {.id = order.id, .has_derived = files.derived.version != 0},
                .listing = listing_of(order.id)}};
  keys::KeyEntry& entry = found.findings.entry;
  if (files.params.version == 0 || id_of(files.params.version) == order.verdicts.condemned) {
    entry.state = files.params.version == 0 ? keys::KeyState::kMissing : keys::KeyState::kDamaged;
    entry.problem = "no usable key";
    found.findings.failure = Error(Fault::kKey, entry.problem);
    return found;
  }
  entry.state = keys::KeyState::kOfficial;
  Files chosen = files;
  if (id_of(files.derived.version) == order.verdicts.distrusted) chosen.derived = {};
  const auto is_current = [&](const Files& open) {
    return open.params.version == chosen.params.version &&
           open.derived.version == chosen.derived.version;
  };
  if (task.key != 0 ? is_current(keys_.at(task.key).files) : !order.is_wanted) return found;
  keys_[task.id] = {order.id, chosen};
  found.opened = {key_bytes(order.id),
                  chosen.derived.version != 0,
                  id_of(chosen.params.version),
                  id_of(chosen.derived.version),
                  "params",
                  "derived"};
  return found;
}

void World::start_on_host(const Task& task, const std::optional<keys::LoadOrder>& order) {
  const auto takes = [&](uint64_t milliseconds, std::function<Report()> finish) {
    run_task(task.id, milliseconds, std::move(finish));
  };
  Call* const call = task.job != 0 ? &calls_.at(task.job) : nullptr;
  const uint64_t read_whole = is_block(task.circuit) ? 300 : 60'000;
  switch (task.kind) {
    case TaskKind::kParse:
      return takes(100, [call] {
        const CircuitId circuit{call->kind, kSector};
        return Parsed{circuit};
      });
    case TaskKind::kPrepare:
      return start_preparing(task);
    case TaskKind::kVerify:
      return takes(30, [this, call, job = task.job] {
        require(call->steps.size() == (class_of(call->kind) == kSealing ? 5 : 2),
                "a proof is verified after all of its steps", job);
        call->is_verified = std::ranges::all_of(call->steps, [](auto step) { return step.second; });
        return call->is_verified ? Verified() : Verified{0};
      });
    case TaskKind::kExamine:
      call->bytes_held += task.bytes;
      return takes(read_whole, [this, task, call]() -> Report {
        call->bytes_held -= task.bytes;
        if (call->is_false) fail(Fault::kInput, "a false row");
        return Examined{keys_.at(task.key).files.params.is_corrupt ? "corrupt" : ""};
      });
    case TaskKind::kRelease:
      return takes(100, [call] {
        call->bytes_held = 0;
        return Report();
      });
    case TaskKind::kScan:
      return takes(5, [this] {
        Scanned scan;
        for (const auto& [circuit, files] : disk_) scan.listings[circuit] = listing_of(circuit);
        return scan;
      });
    case TaskKind::kLook:
      return takes(one_in(10) ? 1000 : 2, [this, task, order] { return look(task, *order); });
    case TaskKind::kMeasure:
      return takes(is_block(task.circuit) ? 50 : 1000, [task] {
        Measured measured{
            (class_of(task.circuit.kind) == kSealing ? 4 : 1) * witness_bytes(task.circuit),
            is_block(task.circuit) ? kGiB : 20 * kGiB};
        for (const WorkerId worker : task.workers) measured.needs[worker] = needs_of(task.circuit);
        return measured;
      });
    case TaskKind::kCheckKey:
      if (task.key != 0) {
        return takes(3000, [&key = keys_.at(task.key)] {
          key.was_checked = true;
          if (key.files.derived.is_corrupt) fail_file(Fault::kKey, "derived");
          return Report();
        });
      }
      return takes(read_whole, [file = disk_.at(task.circuit).params] {
        if (file.version == 0) fail(Fault::kKey, "it has gone");
        return Checked{id_of(file.version), file.is_corrupt ? "corrupt" : ""};
      });
    case TaskKind::kCloseKey:
      for (const Backend& backend : backends_) {
        require(!backend.on_card.contains(task.key), "a key is closed after it has left the cards");
      }
      keys_.at(task.key).is_closed = true;
      return takes(1, [] { return Report(); });
    default:
      return takes(100, [this, card = task.card] {
        if (!gpus_[card].is_open) fail(Fault::kDevice, "it is in exclusive mode");
        return CardFacts{concat("gpu", card), true, {backends_[2 * card].limit, 512 * kMiB}};
      });
  }
}

void World::start_preparing(const Task& task) {
  Call& call = calls_.at(task.job);
  call.preparing = task.id;
  if (call.purpose != Purpose::kProof) {
    const bool is_derivation = call.purpose == Purpose::kDerive;
    const File derived = is_derivation ? disk_.at(task.circuit).derived : File();
    call.bytes_held = is_derivation ? 0 : kTreeBytes;
    call.pieces_left =
        derived.version != 0 && !derived.is_corrupt ? 0 : static_cast<int>(number(1, 8));
    busy_.at(task.id).finish = [this, task, is_derivation,
                                makes = call.pieces_left > 0]() -> Report {
      if (!is_derivation) return {};
      if (makes) disk_.at(task.circuit).derived = {++versions_};
      return Derived{listing_of(task.circuit)};
    };
    return after(10, [this, job = task.job] { offer_piece(job); });
  }
  const size_t partitions = class_of(call.kind) == kSealing ? 4 : 1;
  call.bytes_held = partitions * witness_bytes(task.circuit);
  call.steps.clear();
  if (task.reads_ahead) ++tally_["read ahead"];
  const auto offer = [this, id = task.id](size_t first, size_t end) {
    Offered offered{id};
    for (size_t step = first; step < end; ++step) offered.steps.push_back({step});
    if (busy_.contains(id)) tell(offered);
  };
  const uint64_t time = task.reads_ahead ? 20'000 : is_block(task.circuit) ? 10 : 600;
  after(time / 5, [offer] { offer(1, 2); });
  after(time / 3, [offer, partitions] {
    offer(0, 1);
    offer(2, partitions + 1);
  });
  run_task(task.id, time, [] { return Report(); });
}

void World::offer_piece(JobId job) {
  const Call& call = calls_.at(job);
  if (!busy_.contains(call.preparing) || busy_.at(call.preparing).is_stopped) return;
  if (call.pieces_left == 0) return end_task(call.preparing);
  tell(Offered{call.preparing, {{static_cast<size_t>(call.pieces_left)}}});
}

uint64_t World::room_on(WorkerId worker, bool within_limit) const {
  const auto used = [&](WorkerId id) { return holdings_of(id).used_bytes; };
  if (within_limit) return backends_[worker].limit - used(worker);
  const Gpu& gpu = gpus_[card_of(worker)];
  return gpu.bytes - std::min(gpu.bytes, gpu.neighbour_bytes + used(worker) + used(worker ^ 1));
}

void World::take_scratch(WorkerId worker, uint64_t bytes) {
  uint64_t& scratch = backends_[worker].scratch;
  if (bytes <= scratch) return;
  if (bytes - scratch > room_on(worker, true))
    fail(Fault::kResource, Cause::kCardFull, "over the limit");
  if (bytes - scratch > room_on(worker, false))
    fail(Fault::kResource, Cause::kCardTaken, "no room");
  scratch = bytes;
}

Holdings World::holdings_of(WorkerId worker) const {
  Holdings held{backends_[worker].scratch};
  for (const auto& [key, bytes] : backends_[worker].on_card) {
    held.used_bytes += bytes;
    held.keys[key] = {bytes, is_urgent(worker) ? 0 : keys_.at(key).shared_copy};
  }
  return held;
}

void World::start_on_card(const Task& task) {
  Backend& backend = backends_[task.worker];
  const Gpu& gpu = gpus_[card_of(task.worker)];
  require(std::exchange(backend.task, task.id) == 0, "a worker has one task at a time", task.job);
  require(!gpu.was_lost || task.kind == TaskKind::kDrop, "a lost card gets no work", task.job);
  for (const KeyId victim : task.evict) backend.on_card.at(victim) = 0;
  const auto takes = [&](uint64_t milliseconds, std::function<Report()> finish) {
    run_task(task.id, milliseconds, std::move(finish));
  };
  const uint64_t scratch = task.key != 0 ? needs_of(task.circuit).least.device_bytes : 2 * kGiB;
  switch (task.kind) {
    case TaskKind::kStep:
    case TaskKind::kTrial:
    case TaskKind::kWarm:
      if (task.key != 0 && task.kind != TaskKind::kTrial) backend.on_card[task.key];
      try {
        take_scratch(task.worker, scratch);
      } catch (const Error& error) {
        return takes(2, [error]() -> Report { throw Error(error); });
      }
      break;
    case TaskKind::kResize: {
      uint64_t& copy = keys_.at(task.key).shared_copy;
      require(backend.on_card.contains(task.key), "only a key's holder sizes its copy", task.job);
      if (!is_urgent(task.worker)) copy = task.bytes;
      return takes(20, [task] { return HostBytes{is_urgent(task.worker) ? 0 : task.bytes}; });
    }
    case TaskKind::kDrop:
      return takes(is_urgent(task.worker) ? 20 : 2000, [this, task, &backend] {
        backend.on_card.erase(task.key);
        bool is_held = false;
        for (WorkerId main = 0; main < backends_.size(); main += 2) {
          is_held |= backends_[main].on_card.contains(task.key);
        }
        if (!is_held) keys_.at(task.key).shared_copy = 0;
        return Report();
      });
    case TaskKind::kReleaseCard:
    case TaskKind::kReserve:
      if (task.kind == TaskKind::kReleaseCard) {
        for (auto& [key, bytes] : backend.on_card) bytes = 0;
      }
      backend.scratch = 0;
      backend.scratch =
          std::min({task.bytes, room_on(task.worker, true), room_on(task.worker, false)});
      return takes(200, [] { return Report(); });
    default:
      return takes(task.kind == TaskKind::kTune ? 40'000 : 1, [] { return Report(); });
  }

  if (task.kind == TaskKind::kWarm) {
    const uint64_t gain = std::min({key_bytes(task.circuit) - backend.on_card.at(task.key),
                                    room_on(task.worker, true), room_on(task.worker, false)});
    const uint64_t held = backend.on_card.at(task.key) += gain;
    return takes(1 + (gain / (4 * kMiB)),
                 [task, held] { return HostBytes{key_bytes(task.circuit) - held}; });
  }
  if (task.key == 0) {
    const bool derives = calls_.at(task.job).purpose == Purpose::kDerive;
    if (derives) check_turn_of_derivation(task.worker);
    return takes(1500, [this, derives, id = task.id, start = now_] {
      if (derives && !busy_.at(id).is_stopped) sealing_turn_ends_ = now_ + (now_ - start);
      return Report();
    });
  }
  const Key& key = keys_.at(task.key);
  const bool is_trial = task.kind == TaskKind::kTrial;
  const bool streams =
      is_trial || backend.on_card.at(task.key) + key.shared_copy < key_bytes(task.circuit) / 2;
  const uint64_t time = is_block(task.circuit) ? 20 : streams ? 8000 : 500;
  takes(time, [this, task, is_trial, &key, &gpu]() -> Report {
    Call& call = calls_.at(task.job);
    const bool reads_derived = !is_trial || task.is_derived;
    // Damage shows as a point off the curve, or as a wrong sum.
    if (key.files.params.is_corrupt && key.files.params.version % 2 == 0)
      fail_file(Fault::kKey, "params");
    const bool has_bad_derived = reads_derived && key.files.derived.is_corrupt;
    if (has_bad_derived && key.files.derived.version % 2 == 0) fail_file(Fault::kKey, "derived");
    const bool is_right =
        !call.is_false && !gpu.miscalculates && !key.files.params.is_corrupt && !has_bad_derived;
    if (is_trial) return is_right ? Verified() : Verified{0};
    if (!busy_.at(task.id).is_stopped) {
      require(!call.steps.contains(task.step.index), "a step that is done is not run again",
              task.job);
    }
    call.steps[task.step.index] = is_right;
    return {};
  });
}

}  // namespace filprove::engine::simulation
