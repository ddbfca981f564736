// processor: the programs that Damocles and Lotus start.
#include "frontends/damocles/processor.h"

#include <unistd.h>

#include <cstdlib>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "cli/tree_building.h"
#include "filecoin/excerpt.h"
#include "filecoin/porep/base64.h"
#include "filecoin/proof_kind.h"

namespace filprove::cli {
namespace {

namespace damocles = frontends::damocles;

constexpr std::string_view kLotusPc2 = "lotus-pc2";
// Lotus tries a failed PC2 again, where Damocles pauses until an operator comes.
constexpr std::chrono::minutes kLotusPatience{5};

std::string from_lotus(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (value != nullptr && *value != '\0') return value;
  fail(Fault::kUsage, name, " is not set; this command is for lotus-worker run --external-pc2");
}

Fr comm_d_from_lotus() {
  constexpr const char* kName = "EXTSEAL_PC2_PC1OUT";
  const std::string digits = from_lotus(kName);
  std::string json(filecoin::porep::most_decoded_bytes(digits.size()), '\0');
  const std::optional<size_t> length = filecoin::porep::decode_base64(digits, json.data());
  if (!length) fail(Fault::kInput, kName, " is not base64");
  json.resize(*length);
  const frontends::JsonText comm_d = frontends::JsonText::of(json, kName).object()["comm_d"];
  return filecoin::element_field(comm_d.listed_bytes(), comm_d.name());
}

// To abort a task, Lotus kills only the shell that started us.
class WhileParentLives : public InterruptibleWork {
 public:
  void checkpoint() override {
    InterruptibleWork::checkpoint();
    if (getppid() != parent_) fail(Fault::kCancelled, "the process that asked for PC2 has gone");
  }

 private:
  const pid_t parent_ = getppid();
};

void run_lotus_pc2(const Options& options) {
  WhileParentLives work;
  constexpr const char* kType = "EXTSEAL_PC2_PROOF_TYPE";
  const sectors::Sector sector{sectors::Shape::of_proof_type(from_lotus(kType), kType),
                               from_lotus("EXTSEAL_PC2_CACHE"), from_lotus("EXTSEAL_PC2_SEALED")};
  const Clock::time_point start = Clock::now();
  sectors::seal(sector, comm_d_from_lotus(), trees_for_a_miner(options, "lotus", kLotusPatience),
                work);
  log_info("PC2 is done",
           {{"sector", sector.sealed.string()},
            {"seconds", std::chrono::duration<double>(Clock::now() - start).count()}});
}

damocles::Services services_for(damocles::Stage stage, const Options& options) {
  if (stage == damocles::Stage::kPc2 || stage == damocles::Stage::kSnapEncode) {
    return {.build_trees = trees_for_a_miner(options, "damocles", Clock::duration::max())};
  }
  const Options client = with_default_server(options);
  // A wrong address or TLS file shows now, and not at the first sector.
  connect(client);
  // A connection of its own spares each attempt gRPC's growing pauses between reconnections.
  return {.prove = [client](engine::Submission submission) {
    return connect(client)->prove(std::move(submission)).proof;
  }};
}

struct Processor {
  void declare(Command& command) {
    command.text("STAGE", stage, "", concat(damocles::stage_names(), " or ", kLotusPc2)).required();
    add_server_flags(command);
    command.footer(
        "Damocles starts this and talks to it on stdin and stdout. lotus-pc2 is the command for "
        "lotus-worker run --external-pc2. Without --server the work goes to daemon.listen of the "
        "configuration file. If no daemon answers there, trees are built in this process.");
    command.uses({"--config", "--backend"});
    command.examples(
        {"processor c2", "processor snap_prove --server 10.0.0.5:9820", "processor lotus-pc2"});
  }

  [[nodiscard]] int run(const Options& options) const {
    if (stage == kLotusPc2) {
      run_lotus_pc2(options);
    } else if (const auto known = damocles::stage_named(stage)) {
      damocles::run_processor(*known, services_for(*known, options));
    } else {
      fail(Fault::kUsage, "there is no processor for the stage ", filecoin::excerpt(stage),
           "; choose ", damocles::stage_names(), " or ", kLotusPc2);
    }
    return kDone;
  }

  std::string stage;
};

}  // namespace

void add_processor(Command& parent) {
  parent.add<Processor>("processor", "Do a stage's work for Damocles, or PC2 for Lotus");
}

}  // namespace filprove::cli
