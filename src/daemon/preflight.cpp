#include "daemon/preflight.h"

#include <sys/resource.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/bytes.h"
#include "engine/memory/host_memory.h"
#include "engine/memory/shares.h"
#include "keys/state.h"

namespace filprove::daemon {
namespace {

// Those of gRPC, the listeners, the engine and a few jobs. The pool adds one for each core.
constexpr size_t kOwnThreads = 32;
constexpr uint64_t kStackBytes = 8 * kMiB;
// glibc reserves a heap for each thread, and at most eight for each core.
constexpr uint64_t kHeapBytes = 64 * kMiB;
constexpr uint64_t kProgramBytes = 256 * kMiB;

void check_preloaded_key(const Config& config, filecoin::CircuitId id) {
  if (keys::survey_key(config.engine.keys, id).has_params) return;
  fail(Fault::kKey, "srs.preload names ", id.name(), ", which has no key in ",
       config.engine.keys.path.string());
}

}  // namespace

std::vector<Error> check_as_serve_would(const Config& config) {
  std::vector<Error> errors;
  const auto attempt = [&](const auto& check) {
    try {
      check();
    } catch (const Error& error) {
      errors.push_back(error);
    }
  };
  attempt(check_process_limits);
  attempt([&] { engine::Shares::divide(config.engine, engine::host_memory_limit()); });
  config.for_each_frontend([&](const auto& settings) {
    if constexpr (requires { settings.preflight(); }) {
      for (const auto& check : settings.preflight()) attempt(check);
    }
  });
  for (const filecoin::CircuitId id : config.engine.preload) {
    attempt([&] { check_preloaded_key(config, id); });
  }
  return errors;
}

void check_process_limits() {
  const size_t cores = std::max(1U, std::thread::hardware_concurrency());
  const size_t threads = kOwnThreads + cores;
  const uint64_t space =
      kProgramBytes + (threads * kStackBytes) + (std::min(threads, 8 * cores) * kHeapBytes);
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < space) {
    fail(Fault::kMachine, "the address space is limited to ", format_size(limit.rlim_cur),
         ", and filprove needs at least ", format_size(space), "; lift `ulimit -v` or LimitAS");
  }

  // The limit may be the user's or a cgroup's, and others count towards it, so only trying tells.
  std::vector<std::jthread> started;
  std::promise<void>
      release;  // ends the threads' wait when it is destroyed, before they are joined
  const std::shared_future<void> released = release.get_future();
  try {
    while (started.size() < threads) started.emplace_back([released] { released.wait(); });
  } catch (const std::system_error&) {
    fail(Fault::kMachine, "the system allows only ", started.size(),
         " more threads, and filprove needs at least ", threads, "; raise `ulimit -u` or TasksMax");
  }
}

}  // namespace filprove::daemon
