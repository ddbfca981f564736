#include "frontends/trees/server.h"

#include "base/mutex.h"
#include "base/text.h"
#include "engine/engine.h"
#include "engine/piece_job.h"
#include "frontends/acceptor.h"
#include "frontends/trees/wire.h"
#include "sectors/builder.h"

namespace filprove::frontends::trees {
namespace {

constexpr size_t kMaxConnections = 64;
constexpr size_t kDescriptorsEach = 48;
constexpr std::chrono::seconds kTimeToAsk{10};
constexpr std::chrono::milliseconds kTick{50};

// What the job's thread tells the connection's.
struct Report {
  Mutex mutex;
  Progress progress GUARDED_BY(mutex);
  sectors::Roots roots GUARDED_BY(mutex);
};

class ReportingWork : public Work {
 public:
  ReportingWork(Work& job, Report& report) : job_(job), report_(report) {}

  void record(const Span& span) override { job_.record(span); }
  void checkpoint() override { job_.checkpoint(); }
  void progress(std::string_view task, uint64_t done, uint64_t total) override {
    job_.progress(task, done, total);
    const Lock lock(report_.mutex);
    report_.progress = {std::string(task), done, total};
  }

 private:
  Work& job_;
  Report& report_;
};

// Lotus and Damocles both call a sealed file s-t0MINER-SECTOR.
telemetry::Origin origin_of(const Request& request) {
  telemetry::Origin origin{.caller = printable(request.caller.substr(0, 64))};
  const std::string name = std::filesystem::path(request.job.replica.name()).filename();
  const size_t dash = name.rfind('-');
  if (!name.starts_with("s-t0") || dash < 4) return origin;
  const auto miner = whole_number<uint64_t>(std::string_view(name).substr(4, dash - 4));
  const auto sector = whole_number<uint64_t>(std::string_view(name).substr(dash + 1));
  if (miner && sector) {
    origin.miner = *miner;
    origin.sectors = {*sector};
  }
  return origin;
}

std::string request_id(sectors::Job::Task task, const telemetry::Origin& origin) {
  constexpr std::array kNames = {"pc2", "snap-encode", "tree-r"};
  const std::string name = kNames.at(static_cast<size_t>(task));
  return origin.sectors.empty() ? name : concat(name, "-f0", origin.miner, '-', origin.sectors[0]);
}

// One job. It is cancelled if its caller hangs up.
class Call : public Connection {
 public:
  Call(Descriptor socket, engine::Engine& engine) : socket_(std::move(socket)), engine_(engine) {}
  ~Call() override {
    if (ticket_) ticket_->cancel("the caller has gone");
  }

  [[nodiscard]] Interest interest() const override {
    return {{{{socket_.get(), POLLIN}, {-1}}},
            ticket_ ? last_look_ + kTick : accepted_at() + kTimeToAsk};
  }

  bool advance() override {
    try {
      if (!inbox_.receive(socket_.get())) return false;
      // A caller sends nothing after its job.
      std::optional<Request> request = inbox_.take_request();
      if (ticket_) return !request && report();
      if (request) submit(*std::move(request));
      return ticket_ || Clock::now() < accepted_at() + kTimeToAsk;
    } catch (...) {
      std::ignore = send_reply(socket_.get(), current_error());
      return false;
    }
  }

  void wind_up() override {}
  [[nodiscard]] std::optional<Clock::time_point> dispensable_since() const override {
    return ticket_ ? std::nullopt : std::optional(accepted_at());
  }

 private:
  void submit(Request request) {
    const telemetry::Origin origin = origin_of(request);
    job_ = std::make_shared<sectors::Job>(std::move(request.job));
    // The engine may keep the function for longer than the files should stay open.
    const auto run = [files = std::weak_ptr(job_), report = report_](
                         const engine::RunPiece& on_device, Work& work) {
      const std::shared_ptr<sectors::Job> job = files.lock();
      if (!job) fail(Fault::kCancelled, "the caller has gone");
      const sectors::RunPiece run_piece = [&](sectors::Piece piece) {
        on_device([piece = std::move(piece)](groth16::Backend& backend, Work& of_piece) {
          piece(backend.tree_hasher(), of_piece);
        });
      };
      ReportingWork reporting(work, *report);
      const sectors::Roots roots = sectors::build(*job, run_piece, reporting);
      const Lock lock(report->mutex);
      report->roots = roots;
      const Bytes32 root = roots.comm_r_last.to_bytes();
      return std::string(root.begin(), root.end());
    };
    ticket_ = engine_.submit(engine::PieceJob{.request_id = request_id(job_->task, origin),
                                              .host_bytes = sectors::host_bytes(*job_),
                                              .run = run,
                                              .origin = origin});
  }

  // Returns false once there is no more to tell.
  bool report() {
    last_look_ = Clock::now();
    const engine::Outcome* outcome = ticket_->wait_for({});
    const Lock lock(report_->mutex);
    if (outcome != nullptr) {
      std::ignore =
          send_reply(socket_.get(), outcome->error ? Reply(*outcome->error) : report_->roots);
      return false;
    }
    // A caller that is not reading, such as a stopped one, is spared the progress.
    pollfd writable{socket_.get(), POLLOUT};
    if (report_->progress == told_ || poll(&writable, 1, 0) != 1) return true;
    return send_reply(socket_.get(), told_ = report_->progress);
  }

  const Descriptor socket_;
  engine::Engine& engine_;
  Inbox inbox_;
  std::shared_ptr<sectors::Job> job_;
  const std::shared_ptr<Report> report_ = std::make_shared<Report>();
  std::optional<engine::Ticket> ticket_;
  Progress told_;
  Clock::time_point last_look_;
};

class Server : public Frontend {
 public:
  Server(const Listening& listening, engine::Engine& engine)
      : address_(listening.address.text()),
        acceptor_(listening, connection_limit(kMaxConnections, kDescriptorsEach),
                  [&engine](Descriptor socket) {
                    return std::make_unique<Call>(std::move(socket), engine);
                  }) {}

  [[nodiscard]] LogField endpoint() const override { return {"sectors", address_}; }
  void stop_accepting() override { acceptor_.stop_accepting(); }
  [[nodiscard]] bool has_clients() const override { return acceptor_.connections() > 0; }

 private:
  const std::string address_;
  Acceptor acceptor_;
};

}  // namespace

std::unique_ptr<Frontend> make_server(const Listening& listening, engine::Engine& engine) {
  return std::make_unique<Server>(listening, engine);
}

}  // namespace filprove::frontends::trees
