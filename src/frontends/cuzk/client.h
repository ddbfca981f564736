// A client of the daemon, in plain C++. Safe from several threads.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "engine/status.h"

namespace filprove::frontends {

// PEM files. With any of them the client speaks TLS.
struct ClientTls {
  std::filesystem::path ca;
  std::filesystem::path certificate;
  std::filesystem::path key;
};

struct RemoteProof {
  std::string job;
  std::string proof;
  uint64_t queue_wait_ms = 0;
  uint64_t srs_load_ms = 0;
  uint64_t synthesis_ms = 0;
  uint64_t gpu_compute_ms = 0;
  uint64_t total_ms = 0;
  // Placed on this process's clock, ending when the answer came. cuzk sends none.
  std::vector<engine::JobSpan> spans;
};

// GetStatusResponse.
struct RemoteStatus {
  struct Gpu {
    uint32_t ordinal = 0;
    std::string name;
    uint64_t vram_total_bytes = 0;
    uint64_t vram_free_bytes = 0;
    std::string current_job_id;
    std::string current_proof_kind;
    std::string problem;
    uint64_t vram_used_bytes = 0;
    uint64_t vram_peak_bytes = 0;
  };
  struct Key {
    std::string circuit_id;
    engine::Tier tier = engine::Tier::kCold;
    uint64_t size_bytes = 0;
    uint32_t ref_count = 0;
    std::string state;  // empty from cuzk
    std::string problem;
  };
  struct Derivation {
    std::string circuit_id;
    std::string state;
    double percent = 0;
    std::string problem;
  };
  struct Queue {
    std::string proof_kind;
    uint32_t pending = 0;
    uint32_t in_progress = 0;
  };

  std::vector<Gpu> gpus;  // a daemon without a GPU lists its CPU here
  std::vector<Key> keys;
  std::vector<Derivation> derivations;
  std::vector<Queue> queues;
  uint64_t total_proofs_completed = 0;
  uint64_t total_proofs_failed = 0;
  uint64_t uptime_seconds = 0;
  uint64_t pinned_memory_bytes = 0;
  uint64_t pinned_memory_limit_bytes = 0;
  std::string version;  // these two are empty from cuzk
  std::string commit;
};

// Numbered as in the gRPC service.
enum class DrainStep : uint8_t { kCount, kBegin, kUndo };

// Errors carry kMachine when the daemon cannot be reached, kResource when it refuses the work, and
// otherwise the fault that it reports.
class Client {
 public:
  // "unix:///path" or "host:port". Connects at the first call. Throws kUsage.
  explicit Client(const std::string& address, const ClientTls& tls = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // The observer's checkpoint() may stop the call, which cancels the job. The daemon is told the
  // deadline, so that it records a job that misses it as timed out.
  [[nodiscard]] RemoteProof prove(engine::Submission submission,
                                  Clock::time_point deadline = Clock::time_point::max()) const;
  // Returns whether the key was loaded already.
  bool preload(filecoin::CircuitId id) const;  // NOLINT(*-nodiscard)
  // Returns how much sealing is left.
  [[nodiscard]] uint64_t drain(DrainStep step) const;
  [[nodiscard]] RemoteStatus status() const;
  // The JSON text of a path of the status listener. Nothing from a daemon without that method.
  [[nodiscard]] std::optional<std::string> query(
      const std::string& path, const std::map<std::string, std::string>& parameters,
      Clock::duration timeout) const;
  [[nodiscard]] std::string metrics() const;

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace filprove::frontends
