// sector build, check and rebuild.
#include "sectors/sector.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "cli/tree_building.h"
#include "filecoin/proof_kind.h"
#include "filecoin/spelling.h"

namespace filprove::cli {
namespace {

// In the order of its bytes, as --comm-r takes it.
std::string hex(const Fr& commitment) {
  return absl::BytesToHexString(filecoin::bytes_of(commitment));
}

struct SectorFlags {
  void declare(Command& command, const std::string& verb) {
    command.text("--cache", cache, "DIR", "The sector's cache folder").required();
    command.text("--sealed", sealed, "FILE", "Its sealed file").required();
    command.text("--proof-type", proof_type, "TYPE", "Its size, or its seal proof's number or name")
        .required();
    if (verb != "build") {
      command.text("--comm-r", comm_r, "HEX", "Its commitment on the chain, as hex or a CID");
    }
    add_tree_server_flag(command);
    command.uses({"--config", "--backend", "--vram-limit", "--json"});
    command.examples(
        {concat("sector ", verb, " --cache cache/s-t01000-7 --sealed sealed/s-t01000-7",
                " --proof-type 32GiB")});
  }

  [[nodiscard]] sectors::Sector sector() const {
    return {sectors::Shape::of_proof_type(proof_type, "--proof-type"), cache, sealed};
  }
  [[nodiscard]] std::optional<Fr> commitment() const {
    if (comm_r.empty()) return std::nullopt;
    return filecoin::element_field(
        filecoin::parse_commitment(comm_r, filecoin::Commitment::kSealed, "--comm-r"), "--comm-r");
  }

  std::string cache;
  std::string sealed;
  std::string proof_type;
  std::string comm_r;
};

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Build {
  void declare(Command& command) { flags.declare(command, "build"); }

  [[nodiscard]] int run(const Options& options) const {
    InterruptibleWork work;
    const Clock::time_point start = Clock::now();
    const sectors::Commitments sealed =
        sectors::seal(flags.sector(), std::nullopt, trees_for_a_person(options), work);
    if (options.json) {
      print_json({{"comm_r", hex(sealed.comm_r)},
                  {"comm_d", hex(sealed.comm_d)},
                  {"seconds", seconds_since(start)}});
    } else {
      print_text("built and checked the trees in ", format_duration(Clock::now() - start));
      print_text("comm_r ", hex(sealed.comm_r));
      print_text("comm_d ", hex(sealed.comm_d));
    }
    return kDone;
  }

  SectorFlags flags;
};

struct Check {
  void declare(Command& command) { flags.declare(command, "check"); }

  [[nodiscard]] int run(const Options& options) const {
    InterruptibleWork work;
    try {
      const Fr comm_r =
          sectors::check(flags.sector(), flags.commitment(), trees_for_a_person(options), work)
              .comm_r;
      if (options.json) {
        print_json({{"provable", true}, {"comm_r", hex(comm_r)}});
      } else {
        print_text("the sector can be proved, and its comm_r is ", hex(comm_r));
      }
      return kDone;
    } catch (const Error& error) {
      if (error.fault() != Fault::kInput) throw;
      if (options.json) print_json({{"provable", false}, {"reason", error.what()}});
      throw error.prefixed("the sector cannot be proved: ");
    }
  }

  SectorFlags flags;
};

struct Rebuild {
  void declare(Command& command) { flags.declare(command, "rebuild"); }

  [[nodiscard]] int run(const Options& options) const {
    InterruptibleWork work;
    const Clock::time_point start = Clock::now();
    const Fr comm_r =
        sectors::rebuild(flags.sector(), flags.commitment(), trees_for_a_person(options), work)
            .comm_r;
    if (options.json) {
      print_json({{"comm_r", hex(comm_r)}, {"seconds", seconds_since(start)}});
    } else {
      print_text("rebuilt tree R, and the sector's comm_r is ", hex(comm_r));
    }
    return kDone;
  }

  SectorFlags flags;
};

struct Sector {
  static void declare(Command& command) {
    command.add<Build>("build", "PC2: seal the data, and build trees C and R");
    command.add<Check>("check", "Read a whole sealed sector, and say whether it can be proved");
    command.add<Rebuild>("rebuild", "Make tree R again from the sealed file");
    command.examples(
        {"sector check --cache cache/s-t01000-7 --sealed sealed/s-t01000-7 --proof-type 32GiB"});
  }
};

}  // namespace

void add_sector(Command& parent) {
  parent.add<Sector>("sector", "Build, check and mend a sector's trees");
}

}  // namespace filprove::cli
