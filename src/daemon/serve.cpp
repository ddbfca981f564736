#include "server/serve.h"

#include <malloc.h>
#include <tbb/global_control.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <future>
#include <thread>

#include "base/bytes.h"
#include "base/log.h"
#include "server/rpc_server.h"
#include "server/status_server.h"

namespace filprove::server {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kPoll{100};
constexpr seconds kIdleBeforeTrim{1};
// Without a device, health checks get this long to see it.
constexpr seconds kLingerWithoutDevice{1};
// After the drain, whatever has not stopped by then is not waited for.
constexpr seconds kGraceForExit{10};
constexpr int kExitMachineFault = 3;

std::atomic<int> signals_received = 0;

void catch_signals() {
  signals_received = 0;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { ++signals_received; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void report_devices(const engine::Status& status, engine::BackendChoice choice) {
  for (const engine::DeviceStatus& device : status.devices) {
    if (device.is_gpu) {
      log_info("device ready", {{"device", device.lanes.front().name},
                                {"name", device.name},
                                {"vram", format_size(device.total_bytes)},
                                {"vram_limit", format_size(device.limit_bytes)}});
    } else if (choice == engine::BackendChoice::kAuto) {
      log_warn("no GPU was found, so the CPU proves, which is far slower");
    }
  }
}

// Until a signal comes or no device is left. Whenever the queue has run empty, returns freed memory
// to the system, which the allocator would keep.
void watch(const engine::Engine& engine) {
  Clock::time_point trimmed = Clock::now();
  while (signals_received == 0 && engine.problem().empty()) {
    std::this_thread::sleep_for(kPoll);
    const std::optional<Clock::time_point> idle = engine.idle_since();
    if (idle && *idle > trimmed && Clock::now() - *idle >= kIdleBeforeTrim) {
      trimmed = *idle;
      malloc_trim(0);
    }
  }
}

void drain(engine::Engine& engine, engine::Duration limit) {
  log_info("draining", {{"jobs", engine.status().jobs.size()}, {"limit", format_duration(limit)}});
  auto drained = std::async(std::launch::async, [&] { engine.drain(limit); });
  while (drained.wait_for(kPoll) == std::future_status::timeout) {
    if (signals_received > 1) engine.drain({});
  }
}

// Ends the process unless it is destroyed in time.
std::jthread exit_deadline() {
  return std::jthread([](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, kGraceForExit, [] { return false; });
    if (stop.stop_requested()) return;
    log_error("some work does not stop, so the daemon exits without it");
    flush_log();
    std::_Exit(kExitMachineFault);
  });
}

}  // namespace

void serve(const Config& config) {
  serve(config, engine::open_devices(config.devices), engine::Catalog::filecoin());
}

void serve(const Config& config, std::vector<engine::Device> devices, engine::Catalog catalog) {
  catch_signals();
  capture_grpc_log();
  // By default the threshold climbs to 32 MiB, and each thread's heap then keeps such blocks.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  std::optional<tbb::global_control> thread_limit;
  if (config.threads > 0) {
    thread_limit.emplace(tbb::global_control::max_allowed_parallelism, config.threads);
  }
  log_info("starting", {{"version", FILPROVE_VERSION}});
  for (const std::string& warning : config.warnings) log_warn(warning);
  if (config.engine.keys.dev_params) {
    log_warn("development keys are accepted; the chain rejects their proofs");
  }

  std::jthread deadline;
  Metrics metrics;
  engine::Settings settings = config.engine;
  settings.watch_keys = true;
  engine::Engine engine(std::move(settings), std::move(devices), &metrics, std::move(catalog));
  const engine::Status status = engine.status();
  report_devices(status, config.devices.backend);

  std::optional<StatusServer> http;
  if (!config.status_listen.empty()) {
    http.emplace(Address::parse(config.status_listen), engine, metrics);
  }
  RpcServer rpc(config, engine, metrics);
  const LogField address("address", rpc.address().text());
  const LogField budget("memory_budget", format_size(status.memory.budget_bytes));
  if (http) {
    log_info("listening", {address, {"status", http->address().text()}, budget});
  } else {
    log_info("listening", {address, budget});
  }

  watch(engine);
  rpc.report_not_serving();
  if (engine.problem().empty()) drain(engine, config.drain_timeout);
  deadline = exit_deadline();
  if (const std::string problem = engine.problem(); !problem.empty()) {
    std::this_thread::sleep_for(kLingerWithoutDevice);
    fail(Fault::kDevice, "no device is left: ", problem);
  }
  log_info("stopped");
}

}  // namespace filprove::server
