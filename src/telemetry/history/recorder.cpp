#include "telemetry/history/recorder.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "base/log.h"
#include "telemetry/card_watch.h"
#include "telemetry/expiry.h"
#include "telemetry/history/kept_requests.h"
#include "telemetry/history/writer.h"

namespace filprove::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr auto kBatchInterval = 200ms;  // at most one transaction in this time, but for PoSt
constexpr auto kIdleInterval = 30s;     // jobs grow too old without new ones, too
constexpr auto kStallTime = 5s;
constexpr auto kLongestExit = 3s;
constexpr std::chrono::days kRegressionShown{7};
// What may wait in memory for a slow disk.
constexpr uint64_t kMaxPendingBytes = 32 * kMiB;
constexpr uint64_t kMaxHeldRequestBytes = 256 * kMiB;

// The start or the end of a job, on its way to the database.
struct Pending {
  [[nodiscard]] bool is_start() const { return entry.outcome == kInterrupted; }
  [[nodiscard]] uint64_t bytes() const {
    return 4 * kKiB + (entry.spans.size() * (sizeof(JobSpan) + entry.job.size())) +
           (entry.sectors.size() * sizeof(uint64_t));
  }

  Entry entry;
  Clock::time_point start;
  Clock::time_point end;
  bool had_request = false;
  RequestKeeper::Request request;
};

struct Unfinished {
  Entry entry;
  bool had_company = false;  // another job was unfinished at the same time
};

// A thread that is left behind if it does not stop in time.
struct Helper {
  std::future<void> ended;
  std::jthread thread;
};

}  // namespace

class Recorder::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(Options options) : options_(std::move(options)) {}

  void start(Setup setup, std::map<std::string, std::string> cards, uint64_t memory_budget) {
    requests_.limit_memory(std::min(memory_budget / 16, kMaxHeldRequestBytes));
    if (!cards.empty()) {
      try {
        setup["driver"] = cards_.emplace(options_.nvml_library, std::move(cards)).driver_version();
      } catch (const Error& error) {
        log_info("without NVML, the history leaves out the cards' condition",
                 {{"reason", error.what()}});
      }
    }
    store_.emplace(options_.state_folder, std::move(setup), wall_now());
    launch([this](const std::stop_token& stop) { write_jobs(stop); });
    launch([this](const std::stop_token& stop) { requests_.run(stop, cpu_); });
    if (cards_) launch([this](const std::stop_token& stop) { cards_->run(stop, cpu_); });
  }

  // In the order of their start, since the last jobs may bring requests to keep.
  void stop() {
    const Clock::time_point deadline = Clock::now() + kLongestExit;
    bool in_time = true;
    for (auto& [ended, thread] : helpers_) {
      thread.request_stop();
      if (ended.wait_until(deadline) == std::future_status::ready) {
        thread.join();
      } else {
        thread.detach();
        in_time = false;
      }
    }
    if (!in_time) log_warn("the history's last jobs may be lost, since its disk does not answer");
  }

  void job_accepted(const JobRecord& record) {
    const CpuTimer timer(cpu_);
    Pending job{entry_of(record)};
    job.entry.outcome = kInterrupted;
    job.entry.reason = "the daemon was stopped or killed before the job ended";
    const std::scoped_lock lock(mutex_);
    const bool has_company = !unfinished_.empty();
    for (auto& [id, other] : unfinished_) other.had_company = true;
    unfinished_[record.job] = {job.entry, has_company};
    if (cards_) cards_->set_busy(true);
    append(std::move(job));
  }

  void job_parsed(const std::string& job, filecoin::CircuitId circuit, const Origin& origin) {
    const std::scoped_lock lock(mutex_);
    const auto found = unfinished_.find(job);
    if (found == unfinished_.end()) return;
    Entry& entry = found->second.entry;
    entry.circuit = circuit.name();
    entry.miner = origin.miner;
    entry.sectors = origin.sectors;
    append({entry});
  }

  void job_ended(const JobRecord& record) {
    const CpuTimer timer(cpu_);
    Pending job{entry_of(record), record.start, record.start + record.total,
                record.request != nullptr};
    // Whether a proof was unusually slow is known only once it is stored.
    if (options_.settings.keep_requests && record.request &&
        (job.entry.comparable() || is_worth_keeping(job.entry))) {
      job.request = requests_.hold(record.request);
    }
    const std::scoped_lock lock(mutex_);
    if (record.accepted) {
      const auto node = unfinished_.extract(record.job);
      if (node) job.entry.conditions[condition::kOtherJobs] = node.mapped().had_company ? 1 : 0;
      if (cards_) cards_->set_busy(!unfinished_.empty());
    }
    append(std::move(job));
  }

  RecorderStatus status() const {
    const std::scoped_lock lock(mutex_);
    RecorderStatus status = status_;
    status.dropped_requests = requests_.dropped();
    status.cpu_seconds = static_cast<double>(cpu_) / 1e9;
    if (writing_since_ && Clock::now() - *writing_since_ > kStallTime) {
      status.problem = "its disk does not answer";
    }
    return status;
  }

 private:
  void launch(std::function<void(const std::stop_token&)> body) {
    std::packaged_task<void(std::stop_token)> task(std::move(body));
    std::future<void> ended = task.get_future();
    // The thread keeps the state alive, in case it is left behind.
    std::jthread thread([state = shared_from_this(), task = std::move(task)](
                            const std::stop_token& stop) mutable { task(stop); });
    helpers_.emplace_back(std::move(ended), std::move(thread));
  }

  // The next two need the lock.
  void append(Pending job) {
    if (pending_bytes_ + job.bytes() > kMaxPendingBytes) {
      status_.dropped_jobs += job.is_start() ? 0 : 1;
      note_problem("it cannot be written as fast as jobs end");
      return;
    }
    pending_bytes_ += job.bytes();
    // After a crash, the file must tell which PoSts were under way, and those are often brief.
    const bool is_urgent = job.entry.is_post() && job.entry.outcome != "refused";
    is_urgent_ = is_urgent_ || is_urgent;
    pending_.push_back(std::move(job));
    if (pending_.size() == 1 || is_urgent) arrived_.notify_one();
  }

  void note_problem(const std::string& problem) {
    status_.problem = problem;
    if (std::exchange(has_warned_, true)) return;
    log_warn("jobs are not being recorded in the history; proving goes on",
             {{"file", history_file(options_.state_folder).string()}, {"reason", problem}});
  }

  void write_jobs(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (bool is_last = false; !is_last;) {
      is_last = stop.stop_requested();
      if (!write_batch(lock, is_last)) {
        arrived_.wait_for(lock, stop, kIdleInterval, [&] { return !pending_.empty(); });
      }
      arrived_.wait_for(lock, stop, kBatchInterval, [&] { return is_urgent_; });
    }
    lock.unlock();
    store_.reset();
  }

  // Lets go of the lock while it writes. Returns whether there is more to do.
  bool write_batch(std::unique_lock<std::mutex>& lock, bool is_last) {
    const CpuTimer timer(cpu_);
    std::vector<Pending> batch = std::exchange(pending_, {});
    is_urgent_ = false;
    writing_since_ = Clock::now();
    lock.unlock();

    std::vector<Entry> entries = entries_of(batch);
    std::vector<Regression> found;
    std::optional<std::vector<Regression>> shown;
    std::vector<Entry> interrupted;
    std::string problem;
    bool is_stored = false;
    bool is_locked = false;
    bool has_more = false;
    try {
      store_->with_writer([&](HistoryWriter& writer) {
        if (!is_stored && !entries.empty()) found = writer.add(entries);
        is_stored = true;
        if (interrupted.empty()) interrupted = writer.take_interrupted_posts();
        has_more =
            writer.prune(expiry_.cutoff(wall_now(), Clock::now()), options_.settings.max_bytes);
        shown = writer.regressions({.from = wall_now() - kRegressionShown});
      });
    } catch (const std::exception& error) {
      is_locked = current_error().fault() == Fault::kResource;
      problem = error.what();
    }
    for (const Regression& regression : found) announce(regression);
    for (const Entry& post : interrupted) announce_lost(post);

    lock.lock();
    writing_since_.reset();
    for (const Entry& post : interrupted) {
      PostTally::Count& count = status_.interrupted_posts[post.kind];
      count = {count.total + 1, Clock::now()};
    }
    // A lock passes, so the jobs wait for it for as long as there is room.
    if (is_locked && !is_stored && !is_last) {
      pending_.insert(pending_.begin(), batch.begin(), batch.end());
      if (!locked_since_) locked_since_ = Clock::now();
      if (Clock::now() - *locked_since_ > kStallTime) note_problem(problem);
      return true;
    }
    locked_since_.reset();
    problem.empty() ? status_.problem.clear() : note_problem(problem);
    status_.regressions_found += found.size();
    if (shown) {
      std::erase_if(*shown,
                    [](const Regression& regression) { return regression.ended.has_value(); });
      status_.regressions = std::move(*shown);
    }
    settle(batch, entries, is_stored);
    return has_more;
  }

  // What to store of a batch: a job that has ended in it needs no entry for its start.
  std::vector<Entry> entries_of(std::vector<Pending>& batch) {
    std::set<std::pair<WallTime, std::string>> ended;
    for (const Pending& job : batch) {
      if (!job.is_start()) ended.emplace(job.entry.started, job.entry.job);
    }
    std::erase_if(batch, [&](const Pending& job) {
      if (!job.is_start() || !ended.contains({job.entry.started, job.entry.job})) return false;
      pending_bytes_ -= job.bytes();
      return true;
    });
    std::vector<Entry> entries;
    for (const Pending& job : batch) {
      entries.push_back(job.entry);
      if (cards_)
        entries.back().conditions.merge(cards_->during(job.entry.device, job.start, job.end));
    }
    return entries;
  }

  // Counts a batch as recorded or dropped, and passes on the requests to keep. Needs the lock.
  void settle(std::vector<Pending>& batch, std::vector<Entry>& entries, bool is_stored) {
    for (size_t i = 0; i < batch.size(); ++i) {
      pending_bytes_ -= batch[i].bytes();
      if (batch[i].is_start()) continue;
      ++(is_stored ? status_.recorded_jobs : status_.dropped_jobs);
      if (is_stored && options_.settings.keep_requests && batch[i].had_request &&
          is_worth_keeping(entries[i])) {
        requests_.keep(std::move(entries[i]), std::move(batch[i].request));
      }
    }
  }

  static void announce(const Regression& regression) {
    log_warn("proofs have become slower", {{"circuit", regression.circuit},
                                           {"device", regression.device},
                                           {"since", rfc3339(regression.since)},
                                           {"before_ms", 1e3 * regression.seconds.before},
                                           {"after_ms", 1e3 * regression.seconds.after},
                                           {"most_in", regression.phase},
                                           {"most_ms", 1e3 * regression.phase_seconds},
                                           {"changed", changes_text(regression.changes)}});
  }

  static void announce_lost(const Entry& post) {
    const auto names =
        std::ranges::find(filecoin::all_kinds(), post.kind, &filecoin::KindNames::id);
    log_error("a PoSt was lost", {{"job", post.job},
                                  {"kind", names->queue},
                                  {"miner", post.miner},
                                  {"caller", post.caller},
                                  {"outcome", post.outcome},
                                  {"started", rfc3339(post.started)},
                                  {"reason", post.reason}});
  }

  const Options options_;
  RequestKeeper requests_{options_.state_folder, options_.settings, options_.encode_request};
  Expiry expiry_{options_.settings.max_age};  // the writing thread's
  // Set before the threads start.
  std::optional<HistoryStore> store_;
  std::optional<CardWatch> cards_;
  std::vector<Helper> helpers_;

  CpuNanoseconds cpu_ = 0;
  std::atomic<uint64_t> pending_bytes_ = 0;

  mutable std::mutex mutex_;  // never held while the disk is asked
  std::condition_variable_any arrived_;
  std::map<std::string, Unfinished> unfinished_;  // by id
  std::vector<Pending> pending_;
  RecorderStatus status_;
  std::optional<Clock::time_point> writing_since_;
  std::optional<Clock::time_point> locked_since_;
  bool is_urgent_ = false;
  bool has_warned_ = false;
};

Recorder::Recorder(Options options) : state_(std::make_shared<State>(std::move(options))) {}
Recorder::~Recorder() { state_->stop(); }

void Recorder::start(Setup setup, std::map<std::string, std::string> cards,
                     uint64_t memory_budget) {
  state_->start(std::move(setup), std::move(cards), memory_budget);
}

void Recorder::job_accepted(const JobRecord& record) { state_->job_accepted(record); }
void Recorder::job_parsed(const std::string& job, filecoin::CircuitId circuit,
                          const Origin& origin) {
  state_->job_parsed(job, circuit, origin);
}
void Recorder::job_ended(const JobRecord& record) { state_->job_ended(record); }
RecorderStatus Recorder::status() const { return state_->status(); }

}  // namespace filprove::telemetry
