#include "cli/tree_building.h"

#include "base/log.h"
#include "base/mutex.h"
#include "cli/setup.h"
#include "sectors/builder.h"

namespace filprove::cli {
namespace {

// One job at a time, which bounds the memory. The card is let go after each.
sectors::Build here(const daemon::Config& config) {
  return [devices = config.devices, tuning = config.engine.tuning,
          turn = std::make_shared<Mutex>()](const sectors::Job& job, Work& work) {
    const Lock lock(*turn);
    const std::unique_ptr<groth16::Backend> backend = engine::open_first_backend(devices);
    backend->tune(tuning);
    log_info("building trees", {{"sector", job.replica.name()}, {"on", backend->info().name}});
    return sectors::build(job, sectors::pieces_on(backend->tree_hasher(), work), work);
  };
}

}  // namespace

void add_tree_server_flag(Command& command) {
  command.text("--server", command.options().server, "ADDR", "A daemon on this host: unix://PATH");
}

sectors::Build trees_for_a_person(const Options& options) {
  if (!options.server.empty())
    fail(Fault::kUsage, "a daemon cannot build trees; leave out --server");
  return here(configuration(options));
}

sectors::Build trees_for_a_miner(const Options& options, const std::string& /*caller*/,
                                 Clock::duration /*patience*/) {
  return trees_for_a_person(options);
}

}  // namespace filprove::cli
