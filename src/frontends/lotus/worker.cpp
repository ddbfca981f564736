#include "frontends/lotus/worker.h"

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/pause.h"
#include "base/text.h"
#include "engine/engine.h"
#include "filecoin/excerpt.h"
#include "frontends/lotus/listener.h"
#include "frontends/lotus/post.h"
#include "frontends/lotus/sealing.h"
#include "frontends/lotus/session.h"

namespace filprove::frontends::lotus {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// Major and minor version in the upper two of three bytes: the worker's API 1.7, the miner's 1.5.
constexpr uint64_t kWorkerApi = 0x010700;
constexpr uint64_t kMinerApi = 0x010500;
// As Lotus's own servers.
constexpr size_t kMaxRequestBytes = 100 * kMiB;
constexpr size_t kMaxIdBytes = 256;
constexpr milliseconds kFirstHeartbeat{100};
constexpr milliseconds kHeartbeat = seconds(2);
constexpr seconds kTimeToAnswer{10};
constexpr int kVerifyAttempts = 3;
constexpr milliseconds kPauseBeforeVerifying{500};

// JSON-RPC's error codes. go-jsonrpc gives 1 to a method's own errors.
constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kNoSuchMethod = -32601;
constexpr int kInvalidParams = -32602;
constexpr int kMethodFailed = 1;

// A call in progress. It knows the id and the error code that a failure at this point would get.
struct Rpc {
  [[nodiscard]] HttpReply success(std::string_view result) const {
    return {200, concat(R"({"jsonrpc":"2.0","id":)", id, R"(,"result":)", result, "}\n")};
  }
  [[nodiscard]] HttpReply failure(int status, std::string_view message) const {
    return {status, concat(R"({"jsonrpc":"2.0","id":)", id, R"(,"error":{"code":)", code,
                           R"(,"message":)", json_string(message), "}}\n")};
  }

  std::string id = "null";
  int code = kInvalidRequest;
};

std::string echo_of(const JsonText& id) {
  if (id.text().size() > kMaxIdBytes) id.reject("is longer than ", kMaxIdBytes, " bytes");
  return id.is_string() ? json_string(id.string()) : std::to_string(id.integer());
}

std::map<std::string_view, Session> sessions_for(const std::set<filecoin::Kind>& kinds) {
  std::map<std::string_view, std::vector<Task>> by_path;
  for (const filecoin::Kind kind : kinds) by_path[Task::of(kind).path].push_back(Task::of(kind));
  std::map<std::string_view, Session> sessions;
  for (const auto& [path, tasks] : by_path) sessions.try_emplace(path, tasks);
  return sessions;
}

class Worker : public Frontend {
 public:
  Worker(const LotusSettings& settings, ApiInfo miner, const FrontendContext& context)
      : settings_(settings),
        miner_(std::move(miner)),
        engine_(context.engine),
        sessions_(sessions_for(settings.tasks)),
        sealing_(engine_, miner_, context.state_folder / "lotus"),
        listening_(context.sockets.listen("lotus", Address::parse(settings.listen))),
        listener_(listening_, [this](const HttpCall& call) { return answer(call); }),
        watch_([this](const std::stop_token& stop) { watch_miner(stop); }) {}

  [[nodiscard]] LogField endpoint() const override { return {"lotus", listening_.address.text()}; }

  void begin_drain() override {
    is_draining_ = true;
    sealing_.begin_drain();
  }
  void stop_accepting() override { listener_.stop_accepting(); }
  [[nodiscard]] bool has_clients() const override {
    return listener_.connections() + sealing_.open() > 0;
  }

 private:
  HttpReply answer(const HttpCall& call) {
    Rpc rpc;
    try {
      authorize(call);
    } catch (const Unreachable& error) {
      return rpc.failure(503, concat("cannot check the token: ", error.what()));
    } catch (const Error& error) {
      log_debug("a call to the Lotus worker was turned away", {{"reason", error.what()}});
      return rpc.failure(401, error.what());
    }
    const auto session = sessions_.find(call.path);
    if (session == sessions_.end()) {
      return rpc.failure(404, "no worker is at " + filecoin::excerpt(call.path));
    }
    try {
      std::string body;
      const bool fits = call.read_body(body, kMaxRequestBytes);
      if (const auto id = find_id(std::string_view(body).substr(0, kKiB))) {
        rpc.id = std::to_string(*id);
      }
      if (!fits) {
        fail(Fault::kInput, "the request is past the limit of ", format_size(kMaxRequestBytes));
      }
      rpc.code = kParseError;
      const JsonObject request = JsonText::of(body, "request").object();
      rpc.code = kInvalidRequest;
      rpc.id = echo_of(request["id"]);
      return rpc.success(dispatch(session->second, request, rpc, call.hung_up));
    } catch (const std::exception& error) {
      if (rpc.code == kMethodFailed) return rpc.failure(200, error.what());
      log_warn("a Lotus call was refused", {{"reason", error.what()}});
      return rpc.failure(400, error.what());
    }
  }

  // Comes before the body is read. A call that is turned away counts against its sector, so a miner
  // that does not answer is asked again.
  void authorize(const HttpCall& call) const {
    constexpr std::string_view kScheme = "Bearer ";
    const std::string_view header = call.authorization;
    const std::string_view token = header.substr(std::min(kScheme.size(), header.size()));
    if (!header.starts_with(kScheme) || !is_token(token)) {
      fail(Fault::kInput, "the call has no token of the miner's");
    }
    MinerClient client(miner_, call.hung_up);
    for (int attempt = 1;; ++attempt) {
      try {
        const JsonText rights =
            client.call("AuthVerify", json_join({json_string(token)}), kTimeToAnswer, token);
        for (const JsonText& right : rights.list(JsonObject::kMaxMembers)) {
          if (right.string() == "admin") return;
        }
        fail(Fault::kInput, "the token lacks the admin permission");
      } catch (const Unreachable&) {
        if (attempt == kVerifyAttempts || !pause_for(kPauseBeforeVerifying, call.hung_up)) throw;
      }
    }
  }

  std::string dispatch(Session& session, const JsonObject& request, Rpc& rpc,
                       const std::stop_token& hung_up) {
    const std::string method = request["method"].string();
    const auto is = [&](std::string_view name) { return method == concat("Filecoin.", name); };
    for (const Task& task : session.tasks()) {
      if (!is(task.method)) continue;
      rpc.code = kInvalidParams;
      if (filecoin::names_of(task.kind).is_post) {
        PostCall call = read_post(task.kind, request["params"]);
        rpc.code = kMethodFailed;
        return prove_post(engine_, miner_, std::move(call), settings_.read_timeout, hung_up);
      }
      filecoin::Request sealing = read_sealing(task.kind, request["params"]);
      rpc.code = kMethodFailed;
      return sealing_.start(std::move(sealing));
    }
    rpc.code = kMethodFailed;
    if (is("Version")) return std::to_string(kWorkerApi);
    if (is("Paths")) return "[]";
    if (is("Enabled")) return is_draining_ ? "false" : "true";
    if (is("TaskTypes")) return session.task_types(engine_.status());
    if (is("Info")) return session.info(engine_.status(), settings_.max_concurrent);
    if (is("Session")) {
      // An error here is how a worker tells the miner to send no more.
      if (is_draining_) fail(Fault::kMachine, "the worker is draining");
      return session.heartbeat(engine_.status());
    }
    rpc.code = kNoSuchMethod;
    fail(Fault::kInput, "this worker has no method ", filecoin::excerpt(method));
  }

  void watch_miner(const std::stop_token& stop) {
    std::string last_problem;
    // The first rounds are quick, while the key folder is being looked at.
    for (milliseconds pause = kFirstHeartbeat; pause_for(pause, stop) && !is_draining_;
         pause = std::min(2 * pause, kHeartbeat)) {
      try {
        sealing_.adopt_orphans();
        register_sessions(stop);
        last_problem.clear();
      } catch (const std::exception& error) {
        if (stop.stop_requested() || std::exchange(last_problem, error.what()) == error.what()) {
          continue;
        }
        log_warn("cannot use the miner", {{"reason", error.what()}});
      }
    }
  }

  void register_sessions(const std::stop_token& stop) {
    MinerClient client(miner_, stop);
    // A miner that has restarted has another, and has forgotten its workers.
    const std::string miner_session = client.call("Session", "[]", kTimeToAnswer).string();
    if (miner_session != checked_miner_) {
      const uint64_t api =
          client.call("Version", "[]", kTimeToAnswer).object()["APIVersion"].integer();
      if (api >> 8 != kMinerApi >> 8) {
        fail(Fault::kUsage, miner_.url, " has API ", api >> 16, '.', (api >> 8) & 0xff,
             ", and this worker knows only 1.5");
      }
      checked_miner_ = miner_session;
    }
    Address address =
        settings_.advertise.empty() ? listening_.address : Address::parse(settings_.advertise);
    if (address.host == "0.0.0.0" || address.host == "::") address.host = client.local_host();
    const engine::Status status = engine_.status();
    for (auto& [path, session] : sessions_) session.connect(client, miner_session, address, status);
  }

  const LotusSettings settings_;
  const ApiInfo miner_;
  engine::Engine& engine_;
  std::map<std::string_view, Session> sessions_;
  std::string checked_miner_;
  std::atomic<bool> is_draining_ = false;
  SealingCalls sealing_;
  const Listening listening_;
  Listener listener_;
  std::jthread watch_;
};

}  // namespace

std::unique_ptr<Frontend> start_worker(const LotusSettings& settings, ApiInfo miner,
                                       const FrontendContext& context) {
  return std::make_unique<Worker>(settings, std::move(miner), context);
}

}  // namespace filprove::frontends::lotus
