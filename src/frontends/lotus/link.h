// Keeps the sessions registered with the miner, and tells the engine how that goes.
#pragma once

#include <list>

#include "frontends/lotus/session.h"
#include "frontends/lotus/settings.h"
#include "frontends/lotus/storage.h"
#include "frontends/lotus/strand.h"

namespace filprove::frontends::lotus {

// Where the worker listens. As with a stock worker, "0.0.0.0" serves a miner that has only IPv6.
Address listen_address(const LotusSettings& settings, const ApiInfo& miner);
// What the miner is told. Throws kMachine if there is no route to it.
Address advertised_address(const LotusSettings& settings, const ApiInfo& miner, Address listening);

// The public methods are safe from any thread.
class MinerLink {
 public:
  MinerLink(engine::Engine& engine, const ApiInfo& miner, const LotusSettings& settings);

  // Once the worker answers at `listening`. `identified` gets the miner's number.
  void start(Address listening, std::function<void(uint64_t)> identified);
  // It registers no more.
  void begin_drain() { is_draining_ = true; }
  void stop();

  // Null for a path that is no session's.
  Session* session_at(std::string_view path);
  [[nodiscard]] Ability ability() const;
  // Whether a draining worker must still listen, because the miner may send sealing.
  [[nodiscard]] bool must_linger() const;

 private:
  [[nodiscard]] bool has_post() const;
  void watch(const Address& listening, const std::function<void(uint64_t)>& identified);
  Clock::duration survey();
  [[nodiscard]] std::optional<StorageSurvey> storage() const;
  void report(const std::string& problem);

  engine::Engine& engine_;
  const ApiInfo& miner_;
  const LotusSettings& settings_;
  std::list<Session> sessions_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<uint64_t> sector_bytes_ = 0;
  std::atomic<bool> has_miner_started_ = false;
  mutable Mutex mutex_;
  std::optional<StorageSurvey> storage_ GUARDED_BY(mutex_);

  // The watcher's.
  std::string miner_session_;
  std::string last_problem_;
  // The surveyor's.
  std::vector<StoragePath> paths_;
  Clock::time_point next_listing_;

  Strand watcher_;
  Strand surveyor_;
};

}  // namespace filprove::frontends::lotus
