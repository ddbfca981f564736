#include "cli/doctor/lotus.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "frontends/cuzk/client.h"
#include "frontends/lotus/storage.h"

namespace filprove::cli {
namespace {

namespace lotus = frontends::lotus;
using frontends::JsonText;

constexpr std::string_view kTopic = "lotus";
constexpr std::chrono::seconds kTimeToAskDaemon{5};

void check_tasks(const frontends::LotusSettings& settings, uint64_t sector_bytes,
                 const std::vector<filecoin::CircuitId>& circuits, Findings& findings) {
  for (const filecoin::Kind kind : settings.tasks) {
    if (std::ranges::any_of(circuits, [&](filecoin::CircuitId id) {
          return id.kind == kind && id.sector_bytes == sector_bytes;
        })) {
      continue;
    }
    findings.problem(Fault::kKey, kTopic,
                     concat(lotus::Task::of(kind).name, " is not offered: there is no key for ",
                            format_size(sector_bytes), " sectors"),
                     "fetch it with `filprove params fetch`, or take the task out of lotus.tasks");
  }
}

void check_storage(lotus::MinerClient& client, Findings& findings) {
  const lotus::StorageSurvey survey = lotus::survey_storage(client, lotus::list_storage(client));
  if (!survey.problem().empty()) {
    findings.problem(Fault::kMachine, kTopic, survey.problem(), "");
    return;
  }
  findings.ok(kTopic, concat("storage paths that answer: ", survey.paths_answering));
  for (const std::string& url : survey.silent) {
    findings.warn(kTopic, concat("the storage at ", url, " does not answer from this host"),
                  "a WindowPoSt would skip the sectors that are only there");
  }
}

void check_sessions(const std::string& address, Findings& findings) {
  std::string status;
  try {
    status = frontends::Client(address).query("/status", {}, kTimeToAskDaemon).value_or("");
  } catch (const Error&) {
    status.clear();
  }
  if (status.empty()) {
    findings.ok(kTopic,
                "no session is registered, as far as can be told without a daemon at " + address);
    return;
  }
  const auto fields = JsonText::of(status, "the daemon's status").object();
  for (const JsonText& entry : fields["links"].list(SIZE_MAX)) {
    const auto link = entry.object();
    const std::string_view ago = link["last_call_secs_ago"].text();
    const std::string detail = concat(
        link["name"].string(), link["registered"].flag() ? " is" : " is not", " registered",
        ago == "null" ? ", and the miner has never called"
                      : concat(", and the miner called ", ago.substr(0, ago.find('.')), " s ago"));
    if (link["problem"].is_null()) {
      findings.ok(kTopic, detail);
    } else {
      findings.problem(Fault::kMachine, kTopic, concat(detail, ": ", link["problem"].string()), "");
    }
  }
}

}  // namespace

void check_lotus(const daemon::Config& config, const std::vector<filecoin::CircuitId>& circuits,
                 Findings& findings) {
  const auto& settings = config.of<frontends::LotusSettings>();
  if (settings.listen.empty()) return;
  lotus::ApiInfo miner;
  try {
    miner = settings.miner();
  } catch (const Error&) {
    return;  // the check of the configuration has said why
  }
  try {
    lotus::MinerClient client(miner, {});
    const lotus::MinerIdentity identity = client.identify();
    client.require_admin(miner.token);
    findings.ok(kTopic, concat("the miner f0", identity.id, " answers at ", miner.url,
                               ", and has sectors of ", format_size(identity.sector_bytes)));
    check_tasks(settings, identity.sector_bytes, circuits, findings);
    const auto is_post = [](filecoin::Kind kind) { return filecoin::names_of(kind).is_post; };
    if (std::ranges::any_of(settings.tasks, is_post)) check_storage(client, findings);
    check_sessions(config.of<frontends::CuzkSettings>().listen, findings);
  } catch (const Error& error) {
    findings.problem(Fault::kMachine, kTopic, error.what(),
                     "see that lotus-miner runs, and that MINER_API_INFO is what `lotus-miner auth "
                     "api-info --perm admin` prints, with an address that this host can reach");
  }
}

}  // namespace filprove::cli
