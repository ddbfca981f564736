// What the miner knows as one worker, and how it comes to know it.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "engine/status.h"
#include "frontends/address.h"
#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {

class Session {
 public:
  // The tasks must share a path.
  explicit Session(std::vector<Task> tasks) : tasks_(std::move(tasks)) {}

  [[nodiscard]] std::string_view path() const { return tasks_.front().path; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }

  // The results of Session, TaskTypes and Info, from any thread. Session throws while no task has a
  // key: the miner then sends nothing here, and proves PoSt by itself.
  std::string heartbeat(const engine::Status& status);
  [[nodiscard]] std::string task_types(const engine::Status& status) const;
  [[nodiscard]] std::string info(const engine::Status& status, uint32_t max_concurrent) const;

  // Registers at `address`, unless the miner has been told since it took `miner_session`. Logs what
  // keeps it from that. From one thread.
  void connect(MinerClient& client, const std::string& miner_session, const Address& address,
               const engine::Status& status);

 private:
  void require_key(const engine::Status& status) const;

  const std::vector<Task> tasks_;
  const std::string uuid_ = new_uuid();
  std::atomic<bool> was_asked_ = false;
  std::string known_to_;
  std::string last_problem_;
};

}  // namespace filprove::frontends::lotus
