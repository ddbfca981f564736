#include "keys/fetch/download.h"

#include <deque>
#include <exception>
#include <optional>
#include <thread>

#include "base/mutex.h"
#include "base/pause.h"

namespace filprove::keys {
namespace {

// Below this, over all connections, a gateway whose requests fail has to give way to the next.
constexpr double kMinBytesPerSecond = 64 << 10;

// The missing pieces, which threads take one at a time. As their Work, it stops them all once one
// has met an error that is not the gateway's.
class PieceQueue final : public Work {
 public:
  PieceQueue(const Download& what, PartialDownload& file, Work& work)
      : what_(what), file_(file), work_(work) {
    const Lock lock(mutex_);
    for (size_t piece = 0; piece < file.pieces(); ++piece) put_back(piece);
  }

  void run() {
    {
      std::vector<std::jthread> threads;
      const size_t count = std::min<size_t>(what_.connections, file_.pieces());
      while (threads.size() < count) threads.emplace_back([this] { run_connection(); });
    }
    const Lock lock(mutex_);
    if (fatal_) std::rethrow_exception(fatal_);
    if (!waiting_.empty()) std::rethrow_exception(last_refusal_);
  }

  void checkpoint() override {
    work_.checkpoint();
    const Lock lock(mutex_);
    if (fatal_) fail(Fault::kCancelled, "another connection has failed");
  }

 private:
  void run_connection() {
    try {
      Connection connection(what_.url, what_.patience, *this);
      while (const std::optional<size_t> piece = take()) {
        if (!fetch_piece(connection, *piece)) return;
      }
    } catch (...) {
      const Lock lock(mutex_);
      if (!fatal_) fatal_ = std::current_exception();
    }
  }

  // Returns whether the connection should go on.
  bool fetch_piece(Connection& connection, size_t piece) {
    const PartialDownload::Range range = file_.missing(piece);
    const uint64_t arrived_before = file_.arrived_bytes();
    const Clock::time_point start = Clock::now();
    try {
      connection.read(what_.remote, range.first, range.end, [&](uint64_t offset, auto bytes) {
        file_.write(offset, bytes);
        work_.progress(what_.task, file_.arrived_bytes(), what_.remote.length);
      });
      return true;
    } catch (const GatewayError&) {
      const bool advanced = file_.missing(piece).first > range.first;
      {
        const Lock lock(mutex_);
        last_refusal_ = std::current_exception();
        put_back(piece);
      }
      // A gateway that limits connections refuses some while it serves the others.
      if (!advanced) pause_for(std::chrono::seconds(1), *this);
      const std::chrono::duration<double> took = Clock::now() - start;
      return static_cast<double>(file_.arrived_bytes() - arrived_before) >
             kMinBytesPerSecond * took.count();
    }
  }

  std::optional<size_t> take() {
    const Lock lock(mutex_);
    if (waiting_.empty()) return std::nullopt;
    const size_t piece = waiting_.front();
    waiting_.pop_front();
    return piece;
  }

  void put_back(size_t piece) REQUIRES(mutex_) {
    const PartialDownload::Range range = file_.missing(piece);
    if (range.first < range.end) waiting_.push_back(piece);
  }

  const Download& what_;
  PartialDownload& file_;
  Work& work_;
  Mutex mutex_;
  std::deque<size_t> waiting_ GUARDED_BY(mutex_);
  std::exception_ptr fatal_ GUARDED_BY(mutex_);
  std::exception_ptr last_refusal_ GUARDED_BY(mutex_);
};

}  // namespace

void download(const Download& what, PartialDownload& file, Work& work) {
  const uint64_t length = what.remote.length;
  if (file.arrived_bytes() == length) return;
  if (what.remote.serves_ranges) {
    PieceQueue(what, file, work).run();
    return;
  }
  Connection connection(what.url, what.patience, work);
  connection.read(what.remote, 0, length, [&](uint64_t offset, std::span<const uint8_t> bytes) {
    file.write(offset, bytes);
    work.progress(what.task, offset + bytes.size(), length);
  });
}

}  // namespace filprove::keys
