#include "cli/key_trial.h"

#include <algorithm>
#include <future>
#include <set>

#include "base/bytes.h"
#include "cli/console.h"
#include "engine/engine.h"
#include "keys/check.h"

namespace filprove::cli {
namespace {

using filecoin::CircuitId;

// Stops with the outer work, but shows no progress.
class QuietWork final : public Work {
 public:
  explicit QuietWork(Work& outer) : outer_(outer) {}
  void checkpoint() override { outer_.checkpoint(); }

 private:
  Work& outer_;
};

// A digest takes one core for a minute at 32 GiB, so all keys are read at once, and the largest
// stands for them in the progress bar. Returns those that are intact.
std::vector<CircuitId> check_digests(const std::vector<CircuitId>& circuits,
                                     const keys::KeyFolder& folder, Findings& findings,
                                     Work& work) {
  std::vector<keys::KeyEntry> entries;
  for (const CircuitId id : circuits) entries.push_back(keys::survey_key(folder, id));
  std::ranges::stable_sort(entries, {}, &keys::KeyEntry::params_bytes);
  QuietWork quiet(work);
  std::vector<std::future<std::string>> results;
  for (const keys::KeyEntry& entry : entries) {
    Work* const own = &entry == &entries.back() ? &work : &quiet;
    results.push_back(std::async(std::launch::async, [&folder, &entry, own] {
      return keys::check_key(folder, entry, *own);
    }));
  }

  std::vector<CircuitId> intact;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string name = entries[i].id.name();
    try {
      findings.ok("digest", concat(name, ": ", results[i].get()));
      intact.push_back(entries[i].id);
    } catch (const Error& error) {
      if (error.fault() != Fault::kKey) throw;
      findings.problem(Fault::kKey, "digest", concat(name, ": ", error.what()),
                       concat("`filprove params fetch ", name,
                              "` replaces a bad .params or .vk; delete a bad .derived"));
    }
  }
  return intact;
}

// Each key gets an engine of its own, so that none waits for the memory of the one before.
void prove_sample(CircuitId id, const engine::Settings& settings,
                  const engine::DeviceSettings& device, Findings& findings, Work& work) {
  const std::string subject =
      device.ordinals.empty() ? id.name() : concat(id.name(), " on gpu", device.ordinals[0]);
  try {
    engine::Engine engine(settings, engine::open_devices(device));
    const engine::Outcome outcome = engine.prove(
        {.request = filecoin::make_sample(id, 0, work), .request_id = "doctor", .observer = &work});
    findings.ok("proof", concat(subject, ": a sample was proved and verified",
                                outcome.used_derived_key ? " with the derived key" : "", " in ",
                                format_duration(outcome.total), ", loading the key included"));
  } catch (const Error& error) {
    if (error.fault() == Fault::kCancelled) throw;
    findings.problem(error.fault(), "proof", concat(subject, ": ", error.what()),
                     error.fault() == Fault::kResource
                         ? "stop what else uses the card, a running filprove included, or raise "
                           "the limit that it names"
                         : "do not send this host such jobs until this check passes");
  }
}

}  // namespace

std::vector<engine::DeviceSettings> one_of_each_model(
    const std::vector<engine::DeviceSettings>& devices, const cuda::Survey& survey) {
  std::set<std::pair<std::string, uint64_t>> models;
  std::vector<engine::DeviceSettings> chosen;
  for (const engine::DeviceSettings& device : devices) {
    const int ordinal = device.ordinals.empty() ? -1 : device.ordinals[0];
    const auto card = std::ranges::find(survey.cards, ordinal, &cuda::Card::ordinal);
    if (card == survey.cards.end() || models.emplace(card->name, card->total_bytes).second) {
      chosen.push_back(device);
    }
  }
  return chosen;
}

void try_keys(const std::vector<CircuitId>& circuits, const engine::Settings& settings,
              const std::vector<engine::DeviceSettings>& devices, Findings& findings) {
  InterruptibleWork work;
  for (const CircuitId id : check_digests(circuits, settings.keys, findings, work)) {
    for (const auto& device : devices) prove_sample(id, settings, device, findings, work);
  }
}

}  // namespace filprove::cli
