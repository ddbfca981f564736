// One daemon's connection to the history: adding jobs, noticing shifts, and keeping it in bounds.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "telemetry/history/reader.h"

namespace filprove::telemetry {

class RunLocks;

// Several may write to one history, from any processes. After an exception, make a new one.
class HistoryWriter : public HistoryReader {
 public:
  // The folder must exist. `run` is when this daemon started; see RunLocks.
  HistoryWriter(const std::filesystem::path& state_folder, const Setup& setup, WallTime run);

  // Stores all of the entries or none, under this writer's setup, and sets their `number` and
  // `slow`. One with the outcome kInterrupted stands for a job that has begun, until an entry with
  // the same id and start replaces it. Gives the regressions that the entries make certain: each is
  // given once, to one writer.
  std::vector<Regression> add(std::span<Entry> entries);

  // The PoSts that another daemon was making when it died. Each is given once, to one writer.
  std::vector<Entry> take_interrupted_posts();

  // Removes some of the jobs from before `oldest`, and of the oldest while the file is too large.
  // Returns whether there is more to remove.
  bool prune(WallTime oldest, uint64_t max_bytes);

 private:
  friend class HistoryStore;

  Series series_of(const Entry& entry);
  void insert(Entry& entry, std::optional<int64_t> series);
  void insert_details(const Entry& entry);
  std::optional<Regression> note_shift(const Series& series, std::span<const Point> level,
                                       size_t split);

  WallTime run_;
  int64_t setup_ = 0;
};

// A HistoryWriter that is opened again after damage, removal, or a disk that was full.
class HistoryStore {
 public:
  HistoryStore(std::filesystem::path state_folder, Setup setup, WallTime start);
  HistoryStore(const HistoryStore&) = delete;
  HistoryStore& operator=(const HistoryStore&) = delete;
  ~HistoryStore();

  // Runs `work` on a writer, which it opens if need be. A damaged file is renamed to
  // history.db.damaged, and `work` runs again on a new one. Throws kResource while another
  // connection holds the lock.
  void with_writer(const std::function<void(HistoryWriter&)>& work);

 private:
  HistoryWriter& open();
  void set_aside(std::string_view damage);

  std::filesystem::path folder_;
  Setup setup_;
  WallTime run_;
  std::unique_ptr<RunLocks> locks_;
  std::unique_ptr<HistoryWriter> writer_;
};

}  // namespace filprove::telemetry
