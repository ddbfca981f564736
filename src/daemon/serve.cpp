#include "daemon/serve.h"

#include <malloc.h>
#include <sys/resource.h>
#include <tbb/global_control.h>

#include <thread>

#include "base/bytes.h"
#include "base/log.h"
#include "base/pause.h"
#include "daemon/key_history.h"
#include "daemon/lifecycle.h"
#include "daemon/preflight.h"
#include "daemon/recording.h"
#include "daemon/signals.h"
#include "daemon/systemd.h"
#include "engine/engine.h"
#include "frontends/metrics.h"
#include "telemetry/build_info.h"

namespace filprove::daemon {
namespace {

using std::chrono::seconds;

// Without a device, health checks get this long to see it.
constexpr seconds kLingerWithoutDevice{1};
// After the drain, whatever has not stopped by then is not waited for.
constexpr seconds kGraceForExit{10};
constexpr int kExitMachineFault = 3;

// The usual soft limit of 1,024 is for programs that use select().
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void report_devices(const engine::Status& status, engine::BackendChoice choice) {
  for (const engine::DeviceStatus& device : status.devices) {
    if (!device.problem.empty()) continue;
    if (device.is_gpu) {
      log_info("device ready", {{"device", device.lanes.front().name},
                                {"name", device.name},
                                {"pci_address", device.pci_address},
                                {"uuid", device.uuid},
                                {"vram", format_size(device.total_bytes)},
                                {"vram_limit", format_size(device.limit_bytes)}});
    } else if (choice == engine::BackendChoice::kAuto) {
      log_warn("no GPU was found, so the CPU proves, which is far slower");
    }
  }
}

class UntilSignal : public Work {
 public:
  void checkpoint() override {
    if (stop_signals() > 0) fail(Fault::kCancelled, "stopped before taking over");
  }
};

// The running daemon is asked only when this one can prove a block as quickly as it can, and stays
// unless this one can prove all that the host must.
std::optional<Takeover> begin_takeover(const Config& config, engine::Engine& engine,
                                       frontends::Sockets& sockets) {
  UntilSignal work;
  try {
    engine.preload_urgent_key(work);
    work.checkpoint();
  } catch (const Error& error) {
    fail(error.fault(), "the running daemon is left as it is: ", error.what());
  }
  auto takeover = Takeover::begin(
      frontends::Address::parse(config.of<frontends::CuzkSettings>().listen), sockets);
  if (!takeover) return takeover;
  if (const std::string why = engine.status().unready(); !why.empty()) {
    fail(Fault::kKey, "the running daemon is left as it is: ", why);
  }
  log_info("replacing", {{"process", takeover->old_process()}});
  return takeover;
}

// Ends the process unless it is destroyed in time.
std::jthread exit_deadline() {
  return std::jthread([](const std::stop_token& stop) {
    if (!pause_for(kGraceForExit, stop)) return;
    log_error("some work does not stop, so the daemon exits without it");
    flush_log();
    std::_Exit(kExitMachineFault);
  });
}

// Keeps freed memory from piling up in the allocator. Call it before any thread starts.
void bound_allocator() {
  // By default the threshold climbs to 32 MiB, and each thread's heap then keeps such blocks.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // A WindowPoSt request is thousands of small blocks, and every arena would keep room for one.
  mallopt(M_ARENA_MAX, 2);
}

void run(const Config& config, std::vector<engine::Device> devices, engine::Catalog catalog,
         const ServeOptions& options) {
  raise_descriptor_limit();
  std::optional<tbb::global_control> thread_limit;
  if (config.threads > 0) {
    thread_limit.emplace(tbb::global_control::max_allowed_parallelism, config.threads);
  }
  log_info("starting", {{"version", telemetry::version()}, {"commit", telemetry::commit()}});
  for (const std::string& warning : config.warnings) log_warn(warning);
  if (config.engine.keys.dev_params) {
    log_warn("development keys are accepted; the chain rejects their proofs");
  }

  std::jthread deadline;
  const std::unique_ptr<telemetry::Recorder> recorder = make_recorder(config);
  frontends::Metrics metrics(recorder.get());
  telemetry::Observers observers = {&metrics};
  if (recorder) observers.push_back(recorder.get());
  frontends::Sockets sockets;
  sockets.inherit(sockets_from_systemd());
  engine::Settings settings = config.engine;
  settings.watch_keys = settings.checks_keys = settings.tunes_unasked = true;
  settings.key_history = read_key_history(config);
  settings.keep_requests = recorder && config.history.keep_requests;
  engine::Engine engine(std::move(settings), std::move(devices), observers, std::move(catalog));
  const engine::Status status = engine.status();
  report_devices(status, config.devices.backend);
  if (recorder) start_recording(*recorder, config, status);

  std::optional<Takeover> takeover;
  if (options.replace) takeover = begin_takeover(config, engine, sockets);
  const frontends::FrontendContext context{engine,  metrics,        config.state_folder,
                                           sockets, recorder.get(), config.engine.keys.path};
  Frontends frontends;  // the last to start is the first to stop
  config.for_each_frontend([&](const auto& chosen) {
    if (auto frontend = chosen.start(context)) frontends.push_front(std::move(frontend));
  });
  Descriptor predecessor = takeover ? takeover->finish() : Descriptor();
  sockets.take_over();
  Lifecycle lifecycle(config, engine, sockets, frontends, std::move(predecessor), options.reload);
  std::vector<LogField> fields;
  for (const auto& frontend : frontends) fields.push_back(frontend->endpoint());
  fields.emplace_back("memory_budget", format_size(status.memory.budget_bytes));
  log_record(LogLevel::kInfo, "listening", fields);
  notify_systemd("READY=1");

  lifecycle.run();
  deadline = exit_deadline();
  if (const std::string problem = engine.problem(); !problem.empty()) {
    std::this_thread::sleep_for(kLingerWithoutDevice);
    fail(Fault::kDevice, "no device is left: ", problem);
  }
  log_info("stopped");
}

}  // namespace

void serve(const Config& config, const ServeOptions& options) {
  catch_signals();
  bound_allocator();
  check_process_limits();
  run(config, engine::open_devices(config.devices), engine::Catalog::filecoin(), options);
}

void serve(const Config& config, std::vector<engine::Device> devices, engine::Catalog catalog,
           const ServeOptions& options) {
  catch_signals();
  run(config, std::move(devices), std::move(catalog), options);
}

}  // namespace filprove::daemon
