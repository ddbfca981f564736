#include "cli/tree_building.h"

#include "base/log.h"
#include "base/mutex.h"
#include "cli/setup.h"
#include "frontends/trees/client.h"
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

std::filesystem::path sector_socket(const Options& options, const daemon::Config& config) {
  const std::string& rpc =
      options.server.empty() ? config.of<frontends::CuzkSettings>().listen : options.server;
  const std::filesystem::path socket =
      config.of<frontends::TreesSettings>().socket_for(frontends::Address::parse(rpc));
  if (socket.empty() && !options.server.empty()) {
    fail(Fault::kUsage, "a daemon builds trees only for its own host: give its Unix socket as ",
         "--server, or set daemon.sector_socket in its configuration file and in this command's");
  }
  return socket;
}

sectors::Build through(const frontends::trees::Client& client) {
  return [client](const sectors::Job& job, Work& work) { return client.build(job, work); };
}

}  // namespace

void add_tree_server_flag(Command& command) {
  command.text("--server", command.options().server, "ADDR", "A daemon on this host: unix://PATH");
}

sectors::Build trees_for_a_person(const Options& options) {
  const daemon::Config config = configuration(options);
  if (options.server.empty()) return here(config);
  return through({sector_socket(options, config), "sector"});
}

sectors::Build trees_for_a_miner(const Options& options, const std::string& caller,
                                 Clock::duration patience) {
  const daemon::Config config = configuration(options);
  const frontends::trees::Client client{sector_socket(options, config), caller, patience};
  if (!options.server.empty()) return through(client);
  if (!options.backend.empty() || client.socket.empty()) return here(config);
  return [client, alone = here(config)](const sectors::Job& job, Work& work) {
    const std::string problem = client.problem();
    if (problem.empty()) return client.build(job, work);
    log_info("no daemon answers, so this process builds the trees",
             {{"socket", client.socket.string()}, {"reason", problem}});
    return alone(job, work);
  };
}

}  // namespace filprove::cli
