#include "telemetry/history/store.h"

#include "base/log.h"

namespace filprove::telemetry {

void HistoryStore::with_writer(const std::function<void(HistoryWriter&)>& work) {
  for (bool is_retry = false;; is_retry = true) {
    try {
      work(open());
      return;
    } catch (const SqlError& error) {
      // The other daemon of a handover may have replaced the file already.
      const bool moved = writer_ && writer_->has_moved();
      writer_.reset();
      if (is_retry || !error.is_damage()) throw;
      if (!moved) set_aside(error);
    }
  }
}

HistoryWriter& HistoryStore::open() {
  if (writer_ && !writer_->has_moved()) return *writer_;
  writer_.reset();
  std::error_code error;
  if (create_directories(folder_, error)) permissions(folder_, std::filesystem::perms::owner_all);
  if (error) fail(Fault::kMachine, "cannot create its folder: ", error.message());
  // A database that was removed leaves the index of its log, which may still be mapped.
  if (locks_ && !exists(history_file(folder_), error) && !error) {
    for (const char* suffix : {"-wal", "-shm"}) remove(history_file(folder_) += suffix, error);
  }
  locks_.reset();
  locks_ = std::make_unique<RunLocks>(folder_, Database::Access::kWrite);
  run_ = locks_->claim(run_);
  writer_ = std::make_unique<HistoryWriter>(folder_, setup_, run_);
  return *writer_;
}

void HistoryStore::set_aside(const SqlError& damage) {
  const std::string file = history_file(folder_);
  std::error_code missing;
  std::filesystem::rename(file + "-wal", file + ".damaged-wal", missing);
  std::filesystem::remove(file + "-shm", missing);
  std::filesystem::rename(file, file + ".damaged");
  log_warn("the history is damaged, so a new one is begun",
           {{"reason", damage.what()}, {"kept_as", file + ".damaged"}});
}

}  // namespace filprove::telemetry
