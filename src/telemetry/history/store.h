// A HistoryWriter that is opened again after damage, removal, or a disk that was full.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "telemetry/history/writer.h"

namespace filprove::telemetry {

class HistoryStore {
 public:
  HistoryStore(std::filesystem::path state_folder, Setup setup, WallTime start)
      : folder_(std::move(state_folder)), setup_(std::move(setup)), run_(start) {}

  // Runs `work` on a writer, which it opens if need be. A damaged file is renamed to
  // history.db.damaged, and `work` runs again on a new one. Other errors are passed on.
  void with_writer(const std::function<void(HistoryWriter&)>& work);

 private:
  HistoryWriter& open();
  void set_aside(const SqlError& damage);

  std::filesystem::path folder_;
  Setup setup_;
  WallTime run_;
  std::unique_ptr<RunLocks> locks_;
  std::unique_ptr<HistoryWriter> writer_;
};

}  // namespace filprove::telemetry
