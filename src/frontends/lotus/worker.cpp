#include "frontends/lotus/worker.h"

#include "base/text.h"
#include "filecoin/excerpt.h"
#include "frontends/lotus/link.h"
#include "frontends/lotus/post.h"
#include "frontends/lotus/sealing.h"
#include "frontends/lotus/tokens.h"

namespace filprove::frontends::lotus {
namespace {

using std::chrono::milliseconds;

// The major and minor version, 1.7, are the upper two of three bytes.
constexpr uint64_t kWorkerApi = 0x010700;
// Enough for a call's id and method, and for the sector of a sealing call.
constexpr size_t kHeadBytes = kKiB;
// For all but sealing calls. A whole partition's challenges have less than 1 MiB.
constexpr size_t kMaxSmallBytes = 4 * kMiB;
constexpr size_t kMaxIdBytes = 256;
constexpr milliseconds kTimeForHeadOfRefused{500};
constexpr milliseconds kTimeToFlush{500};
constexpr milliseconds kPoll{100};

std::string echo_of(const JsonText& id) {
  if (id.text().size() > kMaxIdBytes) id.reject("is longer than ", kMaxIdBytes, " bytes");
  return id.is_string() ? json_string(id.string()) : std::to_string(id.integer());
}

class Worker : public Frontend {
 public:
  Worker(const LotusSettings& settings, ApiInfo miner, const FrontendContext& context)
      : settings_(settings),
        miner_(std::move(miner)),
        link_(context.engine, miner_, settings_),
        sealing_(context.engine, miner_, context.state_folder / "lotus"),
        posts_(context.engine, miner_, settings_),
        listening_(context.sockets.listen("lotus", listen_address(settings_, miner_))),
        server_(listening_, {}, std::bind_front(&Worker::authorize, this)) {
    link_.start(listening_.address, std::bind_front(&SealingCalls::adopt_for, &sealing_));
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // The calls are answered while the server still runs.
  ~Worker() override {
    server_.stop_accepting();
    link_.stop();
    tokens_.stop();
    timers_.stop();
    posts_.stop();
    sealing_.stop();
    const Clock::time_point limit = Clock::now() + kTimeToFlush;
    while (server_.connections() > 0 && Clock::now() < limit) {
      std::this_thread::sleep_for(kTimeToFlush / 50);
    }
  }

  [[nodiscard]] LogField endpoint() const override { return {"lotus", listening_.address.text()}; }

  void begin_drain() override {
    link_.begin_drain();
    sealing_.begin_drain();
  }
  void stop_accepting() override {
    is_accepting_ = false;
    server_.stop_accepting();
  }
  [[nodiscard]] bool has_clients() const override {
    return server_.connections() + sealing_.open() > 0;
  }
  [[nodiscard]] bool is_busy() const override {
    return sealing_.is_busy() || posts_.open() > 0 || (is_accepting_ && link_.must_linger());
  }

 private:
  // Nothing of a body is read before its token is checked.
  void authorize(const std::shared_ptr<HttpCall>& http) {
    const Rpc rpc{http};
    if (http->request().method != "POST") {
      rpc.refuse(RpcError::kInvalidRequest,
                 "this worker speaks no WebSocket; give its address as TOKEN:http://HOST:PORT",
                 405);
      return;
    }
    tokens_.check(http->request().header("authorization"), http->hung_up(),
                  [this, rpc](const std::optional<Error>& refusal) {
                    if (!refusal) {
                      read_head(rpc);
                      return;
                    }
                    log_debug("a call to the Lotus worker was turned away",
                              {{"reason", refusal->what()}});
                    rpc.refuse(RpcError::kInvalidRequest, refusal->what(),
                               refusal->fault() == Fault::kInput ? 401 : 503);
                  });
  }

  void read_head(const Rpc& call) {
    const HttpRequest& request = call.http->request();
    Session* const session = link_.session_at(request.path);
    if (session == nullptr) {
      call.refuse(RpcError::kInvalidRequest, "no worker is at " + filecoin::excerpt(request.path),
                  404);
      return;
    }
    session->note_call();
    const uint64_t announced = request.content_length.value_or(0);
    const auto route = [this, rpc = call, session, announced](const HttpBody& body) mutable {
      const std::string_view start = std::string_view(body.bytes).substr(0, kHeadBytes);
      if (const auto id = find_id(start)) rpc.id = std::to_string(*id);
      if (const auto head = SealingHead::find(start); head && !session->is_post()) {
        sealing_.start(rpc, *head);
      } else if (announced > kMaxSmallBytes || !body.problem.empty()) {
        refuse_unread(rpc, announced, body);
      } else {
        read_rest(rpc, *session);
      }
    };
    call.http->read_body(
        kHeadBytes, route,
        announced > kMaxRequestBytes ? kTimeForHeadOfRefused : HttpCall::kMaxSilence);
  }

  static void refuse_unread(const Rpc& rpc, uint64_t bytes, const HttpBody& body) {
    try {
      require_within_limit(bytes, kMaxRequestBytes);
      require_within_limit(bytes, kMaxSmallBytes);
      rpc.refuse(RpcError::kInvalidRequest, body.problem);
    } catch (const Error& error) {
      rpc.refuse(RpcError::kInvalidRequest, error.what(), 413);
    }
  }

  void read_rest(const Rpc& rpc, Session& session) {
    rpc.http->read_body(kMaxSmallBytes, [this, rpc, &session](HttpBody& body) {
      if (!body.is_whole || body.bytes.size() > kMaxSmallBytes) {
        refuse_unread(rpc, body.bytes.size(), body);
        return;
      }
      rpc.http->offload([this, rpc, &session, text = std::move(body.bytes)]() mutable {
        answer(rpc, session, text);
      });
    });
  }

  void answer(Rpc rpc, Session& session, std::string& body) {
    RpcError code = RpcError::kParse;  // that a failure at this point gets
    try {
      const JsonObject request = JsonText::of(body, "request").object();
      code = RpcError::kInvalidRequest;
      rpc.id = echo_of(request["id"]);
      dispatch(rpc, session, request, code);
    } catch (const std::exception& error) {
      if (code != RpcError::kMethodFailed) {
        log_warn("a Lotus call was refused", {{"reason", error.what()}});
      }
      rpc.refuse(code, error.what());
    }
  }

  void dispatch(const Rpc& rpc, Session& session, const JsonObject& request, RpcError& code) {
    const std::string method = request["method"].string();
    const auto is = [&](std::string_view name) { return method == concat("Filecoin.", name); };
    code = RpcError::kInvalidParams;
    for (const Task& task : session.tasks()) {
      if (!is(task.method)) continue;
      if (!session.is_post()) request["params"].reject("does not begin with a sector's ID");
      posts_.start(rpc, read_post(task.kind, request["params"]));
      return;
    }
    if (is("SetEnabled")) {
      const std::vector<JsonText> params = request["params"].list(1);
      if (params.empty()) request["params"].reject("is empty");
      session.set_enabled(params[0].flag());
      rpc.succeed("null");
      return;
    }
    code = RpcError::kMethodFailed;
    if (is("Session")) {
      const std::string uuid = rpc.http->request().parameter(Session::kUuidParameter);
      rpc.succeed(session.heartbeat(link_.ability(), uuid));
    } else if (is("TaskTypes")) {
      rpc.succeed(session.task_types(link_.ability()));
    } else if (is("Info")) {
      rpc.succeed(session.info(link_.ability(), settings_.max_concurrent));
    } else if (is("Version")) {
      rpc.succeed(std::to_string(kWorkerApi));
    } else if (is("Paths")) {
      rpc.succeed("[]");
    } else if (is("ProcessSession")) {
      rpc.succeed(session.process_session());
    } else if (is("Enabled")) {
      rpc.succeed(session.is_enabled(link_.ability()) ? "true" : "false");
    } else if (is("WaitQuiet")) {
      answer_when_quiet(rpc);
    } else {
      code = RpcError::kNoSuchMethod;
      fail(Fault::kInput, "this worker has no method ", filecoin::excerpt(method));
    }
  }

  void answer_when_quiet(const Rpc& rpc) {
    if (sealing_.open() + posts_.open() == 0) {
      rpc.succeed("null");
    } else if (!rpc.http->hung_up().stop_requested()) {
      timers_.after(kPoll, [this, rpc] { answer_when_quiet(rpc); });
    }
  }

  const LotusSettings settings_;
  const ApiInfo miner_;
  std::atomic<bool> is_accepting_ = true;
  Tokens tokens_{miner_};
  MinerLink link_;
  SealingCalls sealing_;
  PostCalls posts_;
  Strand timers_;
  const Listening listening_;
  HttpServer server_;
};

}  // namespace

std::unique_ptr<Frontend> start_worker(const LotusSettings& settings, ApiInfo miner,
                                       const FrontendContext& context) {
  return std::make_unique<Worker>(settings, std::move(miner), context);
}

}  // namespace filprove::frontends::lotus
