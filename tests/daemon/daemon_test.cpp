// The gRPC service, the status listener and the daemon's life, on fake GPUs.
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>
#include <httplib.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/bytes.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "engine/rig.h"
#include "server/client.h"
#include "server/messages.h"
#include "server/rpc_server.h"
#include "server/rpc_service.h"
#include "server/serve.h"
#include "server/status_server.h"

namespace filprove::server {
namespace {

using namespace toy;
using grpc::StatusCode;
using nlohmann::json;
using testing::HasSubstr;
using Result = wire::AwaitProofResponse;
using Stub = wire::ProvingEngine::Stub;
namespace fs = std::filesystem;

// HealthCheckResponse on the wire: field 1, then the status.
constexpr std::string_view kServing = "\x08\x01";
constexpr std::string_view kNotServing = "\x08\x02";

// An answer, or why there is none.
template <class Response>
struct Answer {
  Response message;
  StatusCode code = StatusCode::UNKNOWN;
  std::string reason;
};

template <class Request>
Request about(const std::string& id) {
  Request request;
  Request::GetReflection()->SetString(&request, Request::descriptor()->field(0), id);
  return request;
}

wire::ProveRequest prove_request(engine::Submission submission) {
  wire::ProveRequest request;
  *request.mutable_submit() = to_message(std::move(submission));
  return request;
}

class Daemon : public Rig {
 public:
  Daemon() {
    capture_grpc_log();
    std::signal(SIGPIPE, SIG_IGN);
    config.listen = "unix://" + socket.string();
  }
  void TearDown() override {
    http.reset();
    rpc.reset();
    Rig::TearDown();
  }

  void listen() {
    engine.emplace(settings, devices(), &metrics, catalog());
    rpc.emplace(config, *engine, metrics);
    http.emplace(Address::parse("127.0.0.1:0"), *engine, metrics);
    config.listen = rpc->address().text();
  }

  // Runs the whole daemon, and returns once it answers.
  std::future<void> run() {
    config.engine = settings;
    auto daemon = std::async(std::launch::async, [&] { serve(config, devices(), catalog()); });
    EXPECT_TRUE(eventually([&] { return health() == kServing; }));
    return daemon;
  }

  // A connection of its own.
  [[nodiscard]] std::shared_ptr<grpc::Channel> connect() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return CreateCustomChannel(config.listen, grpc::InsecureChannelCredentials(), arguments);
  }

  template <class Request, class Response>
  Answer<Response> call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                     Response*),
                        const Request& request = {}, grpc::ClientContext* context = nullptr) const {
    grpc::ClientContext plain;
    Answer<Response> answer;
    const grpc::Status status =
        (Stub(connect()).*method)(context != nullptr ? context : &plain, request, &answer.message);
    answer.code = status.error_code();
    answer.reason = status.error_message();
    return answer;
  }

  // Any method, in bytes.
  [[nodiscard]] std::pair<StatusCode, std::string> call_raw(const char* method,
                                                            const std::string& bytes) const {
    const grpc::Slice slice(bytes);
    grpc::ByteBuffer response;
    grpc::ClientContext context;
    const grpc::Status status = grpc::internal::BlockingUnaryCall(
        connect().get(), {method, grpc::internal::RpcMethod::NORMAL_RPC}, &context,
        grpc::ByteBuffer(&slice, 1), &response);
    grpc::Slice whole;
    std::ignore = response.DumpToSingleSlice(&whole);
    return {status.error_code(), {whole.begin(), whole.end()}};
  }

  [[nodiscard]] std::string health(const std::string& request = "") const {
    return call_raw("/grpc.health.v1.Health/Check", request).second;
  }

  std::string submit(engine::Submission submission) const {
    const auto answer = call(&Stub::SubmitProof, to_message(std::move(submission)));
    EXPECT_EQ(answer.reason, "");
    return answer.message.job_id();
  }

  [[nodiscard]] Result prove(engine::Submission submission) const {
    return call(&Stub::Prove, prove_request(std::move(submission))).message.result();
  }

  // Starts a Prove call, and returns once its first step waits at the GPU's gate.
  std::future<Result> hold_call(const engine::Submission& submission) {
    gpu[0].step_gate.shut();
    auto result = std::async(std::launch::async, [this, submission] { return prove(submission); });
    EXPECT_TRUE(eventually([&] { return gpu[0].step_gate.waiting() == 1; }));
    return result;
  }

  [[nodiscard]] httplib::Response get(const std::string& path) const {
    return httplib::Client("127.0.0.1", http->address().port).Get(path).value();
  }

  const fs::path socket = folder / "run/d.sock";
  Config config;
  Metrics metrics;
  std::optional<RpcServer> rpc;
  std::optional<StatusServer> http;
};

TEST_F(Daemon, ProveAnswersWithAProofAndItsTimes) {
  listen();
  const Result result = prove(job(kTenPartitions, "porep-1000-7", 7));
  EXPECT_EQ(result.status(), Result::COMPLETED);
  EXPECT_EQ(result.job_id(), "porep-1000-7");
  EXPECT_TRUE(proves(result.proof(), 7, 10));
  EXPECT_GT(result.gpu_compute_ms(), 0);
  EXPECT_LE(result.gpu_compute_ms(), result.total_ms());
  EXPECT_EQ(result.spans_size(), engine->timeline().spans.size());
}

TEST_F(Daemon, ABadJobIsAnAnswerAndABadCallAnError) {
  listen();
  const Result result = prove(flawed(kPorep, "malformed \xff"));
  EXPECT_EQ(result.status(), Result::FAILED);
  EXPECT_THAT(result.error_message(), HasSubstr("the request is malformed"));
  EXPECT_EQ(result.fault(), "input");

  wire::ProveRequest request;
  EXPECT_EQ(call(&Stub::Prove, request).code, StatusCode::INVALID_ARGUMENT);
  request.mutable_submit()->set_proof_kind(static_cast<wire::ProofKind>(9));
  EXPECT_THAT(call(&Stub::Prove, request).reason, HasSubstr("proof_kind is 9"));
  EXPECT_EQ(call_raw("/cuzk.v1.ProvingEngine/Prove", "\x0a\x7f short").first,
            StatusCode::INVALID_ARGUMENT);
  EXPECT_TRUE(proves(prove(job(kPorep, "next")).proof(), 1));
}

TEST_F(Daemon, AwaitTimesOutAndThenGetsTheSubmittedProof) {
  listen();
  gpu[0].step_gate.shut();
  EXPECT_EQ(submit(job(kPorep, "a", 1)), "a");
  const auto second = call(&Stub::SubmitProof, to_message(job(kPorep, "a", 2))).message;
  EXPECT_NE(second.job_id(), "a");
  EXPECT_EQ(second.queue_position(), 1);

  auto request = about<wire::AwaitProofRequest>(second.job_id());
  request.set_timeout_ms(1);
  EXPECT_EQ(call(&Stub::AwaitProof, request).message.status(), Result::TIMEOUT);
  gpu[0].step_gate.open();
  request.set_timeout_ms(0);
  EXPECT_TRUE(proves(call(&Stub::AwaitProof, request).message.proof(), 2));
  EXPECT_TRUE(proves(call(&Stub::AwaitProof, request).message.proof(), 2));
  request.set_job_id("unknown");
  EXPECT_EQ(call(&Stub::AwaitProof, request).code, StatusCode::NOT_FOUND);
}

TEST_F(Daemon, CancelStopsAJobOnTheDevice) {
  listen();
  auto result = hold_call(job(kPorep, "a"));
  const auto cancel = [&] {
    return call(&Stub::CancelProof, about<wire::CancelProofRequest>("a")).message.was_running();
  };
  EXPECT_TRUE(cancel());
  EXPECT_EQ(result.get().status(), Result::CANCELLED);
  EXPECT_TRUE(eventually([&] { return gpu[0].step_gate.waiting() == 0; }));
  EXPECT_FALSE(cancel());
}

TEST_F(Daemon, ACallerWhoGoesOrRunsOutOfTimeStopsItsJob) {
  listen();
  gpu[0].step_gate.shut();
  const auto stops = [&](grpc::ClientContext& context, bool hangs_up) {
    const uint64_t before = engine->status().total().cancelled;
    auto answer = std::async(std::launch::async, [&] {
      return call(&Stub::Prove, prove_request(job(kPorep, "a")), &context).code;
    });
    if (hangs_up && eventually([&] { return gpu[0].step_gate.waiting() == 1; }))
      context.TryCancel();
    answer.wait();
    return eventually([&] {
      const engine::Status status = engine->status();
      return status.total().cancelled == before + 1 && status.memory.used_bytes() == 0 &&
             gpu[0].step_gate.waiting() == 0;
    });
  };
  grpc::ClientContext goes;
  EXPECT_TRUE(stops(goes, true));
  grpc::ClientContext late;
  late.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  EXPECT_TRUE(stops(late, false));
  EXPECT_EQ(gpu[0].steps, 0);
}

TEST_F(Daemon, StatusShowsDevicesKeysAndEveryQueue) {
  listen();
  std::ignore = prove(flawed(kWindow, "malformed"));
  const engine::Ticket running = hold(job(kPorep, "running"));
  const wire::GetStatusResponse status = call(&Stub::GetStatus).message;
  ASSERT_EQ(status.gpus_size(), 1);
  EXPECT_EQ(status.gpus(0).name(), "Fake GPU");
  EXPECT_EQ(status.gpus(0).current_job_id(), "running");
  EXPECT_EQ(status.gpus(0).current_proof_kind(), "porep-c2");
  EXPECT_EQ(status.total_proofs_failed(), 1);
  std::map<std::string, uint32_t> in_progress;
  for (const auto& queue : status.queues()) in_progress[queue.proof_kind()] = queue.in_progress();
  EXPECT_EQ(in_progress,
            (std::map<std::string, uint32_t>{
                {"porep-c2", 1}, {"snap-update", 0}, {"window-post", 0}, {"winning-post", 0}}));
  ASSERT_EQ(status.loaded_srs_size(), 5);
  EXPECT_EQ(status.loaded_srs(0).circuit_id(), "porep-2k");
  EXPECT_EQ(status.loaded_srs(0).tier(), wire::SRSStatus::HOT);
  EXPECT_EQ(status.loaded_srs(0).ref_count(), 1);
  EXPECT_EQ(status.loaded_srs(0).size_bytes(), file_size(files(kPorep).params));
  EXPECT_EQ(status.loaded_srs(1).tier(), wire::SRSStatus::COLD);
}

TEST_F(Daemon, PreloadAndEvictMoveAKey) {
  listen();
  const auto preload = [&](const char* id) {
    return call(&Stub::PreloadSRS, about<wire::PreloadSrsRequest>(id));
  };
  const auto evict = [&] { return call(&Stub::EvictSRS, about<wire::EvictSrsRequest>("snap-2k")); };
  EXPECT_FALSE(preload("snap-2k").message.already_loaded());
  EXPECT_EQ(gpu[0].key_bytes, key_bytes);
  EXPECT_TRUE(preload("snap-2k").message.already_loaded());
  EXPECT_EQ(evict().message.freed_bytes(), key_bytes);
  EXPECT_EQ(gpu[0].key_bytes, 0);
  EXPECT_FALSE(evict().message.was_loaded());

  EXPECT_EQ(preload("snap").code, StatusCode::INVALID_ARGUMENT);
  EXPECT_THAT(preload("snap-64g").reason, HasSubstr("the key for snap-64g is missing"));
  const engine::Ticket user = hold(job(kSnap, "a"));
  EXPECT_EQ(evict().code, StatusCode::FAILED_PRECONDITION);
}

TEST_F(Daemon, EightWindowPostsWithOneIdEachGetTheirOwnProof) {
  listen();
  gpu[0].step_gate.shut();
  std::array<std::future<Result>, 8> results;
  for (uint64_t sector = 0; sector < results.size(); ++sector) {
    results[sector] = std::async(std::launch::async, [this, sector] {
      return prove(job(kWindow, "wdpost-1000-0-[1 2 3 4 5 6 7 8]", sector));
    });
  }
  EXPECT_TRUE(eventually([&] { return engine->status().jobs.size() == 8; }));
  gpu[0].step_gate.open();
  for (uint64_t i = 0; i < results.size(); ++i) EXPECT_TRUE(proves(results[i].get().proof(), i));
}

TEST_F(Daemon, AQueueFullOfPorepRefusesSealingAndProvesWinningPost) {
  listen();
  gpu[0].step_gate.shut();
  for (uint32_t i = 0; i < settings.max_sealing_jobs; ++i) submit(job(kTenPartitions, "porep"));
  const auto refused = call(&Stub::Prove, prove_request(job(kPorep, "one more")));
  EXPECT_EQ(refused.code, StatusCode::RESOURCE_EXHAUSTED);
  EXPECT_THAT(refused.reason, HasSubstr("queue.max_sealing_jobs"));
  EXPECT_TRUE(proves(prove(job(kWinning, "block", 9)).proof(), 9));
  EXPECT_EQ(gpu[0].steps, 0);
}

TEST_F(Daemon, ARequestPastALimitIsRefused) {
  config.max_message_bytes = kMiB;
  listen();
  const auto code = [&](engine::Submission submission) {
    return call(&Stub::Prove, prove_request(std::move(submission))).code;
  };
  EXPECT_EQ(code(flawed(kPorep, std::string(kMiB, ' '))), StatusCode::RESOURCE_EXHAUSTED);
  engine::Submission long_list = job(kWindow, "a");
  long_list.request.vanilla_proofs.resize(kMostFields);
  EXPECT_EQ(code(long_list), StatusCode::RESOURCE_EXHAUSTED);
  long_list.request.vanilla_proofs.assign(2349, std::string(400, ' '));
  EXPECT_EQ(code(long_list), StatusCode::OK);
}

TEST_F(Daemon, HealthAndReflectionKnowTheService) {
  listen();
  const std::string service = "cuzk.v1.ProvingEngine";
  const auto field = [&](char tag) { return concat(tag, static_cast<char>(21), service); };
  EXPECT_EQ(health(field('\x0a')), kServing);
  for (const char* method : {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                             "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"}) {
    EXPECT_THAT(call_raw(method, "\x3a\x01*").second, HasSubstr(service));       // list_services
    EXPECT_THAT(call_raw(method, field('\x22')).second, HasSubstr("EvictSRS"));  // a symbol's file
  }
  rpc->report_not_serving();
  EXPECT_EQ(health(field('\x0a')), kNotServing);
}

TEST_F(Daemon, TheSocketHasItsModeAndIsNotTakenFromALiveDaemon) {
  config.socket_mode = 0640;
  listen();
  EXPECT_EQ(status(socket).permissions(), fs::perms(0640));
  EXPECT_THAT([&] { RpcServer(config, *engine, metrics); }, FailsWith(Fault::kMachine, "in use"));
  // What a killed daemon leaves behind.
  create_hard_link(socket, folder / "stale");
  rpc.reset();
  rename(folder / "stale", socket);
  rpc.emplace(config, *engine, metrics);
  EXPECT_EQ(health(), kServing);

  config.listen = "unix://" + files(kPorep).params.string();
  EXPECT_THAT([&] { RpcServer(config, *engine, metrics); },
              FailsWith(Fault::kMachine, "not a socket"));
}

TEST_F(Daemon, APortIsNotSharedWithAnotherDaemon) {
  config.listen = "127.0.0.1:0";
  listen();
  EXPECT_TRUE(proves(Client(config.listen).prove(job(kPorep, "a")).proof, 1));
  EXPECT_THAT([&] { RpcServer(config, *engine, metrics); }, FailsWith(Fault::kMachine, "taken"));
  EXPECT_THAT([&] { StatusServer(http->address(), *engine, metrics); },
              FailsWith(Fault::kMachine, "taken"));
}

class Tls : public Daemon {
 public:
  Tls() { config.listen = "127.0.0.1:0"; }

  // A self-signed certificate, which is its own authority.
  [[nodiscard]] TlsFiles certify(const std::string& name) const {
    const TlsFiles made{folder / (name + ".crt"), folder / (name + ".key")};
    const std::string command =
        concat(OPENSSL_PROGRAM, " req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes",
               " -addext subjectAltName=IP:127.0.0.1 -subj /CN=", name, " -out ", made.certificate,
               " -keyout ", made.key, " 2>/dev/null");
    EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
    return made;
  }

  [[nodiscard]] bool admits(const ClientTls& tls) const {
    try {
      return proves(Client(config.listen, tls).prove(job(kPorep, "a")).proof, 1);
    } catch (const Error&) {
      return false;
    }
  }
};

TEST_F(Tls, TheListenerSpeaksNothingElse) {
  config.tls = certify("daemon");
  listen();
  EXPECT_TRUE(admits({config.tls.certificate}));
  EXPECT_FALSE(admits({}));
  EXPECT_FALSE(admits({certify("other").certificate}));
}

TEST_F(Tls, AClientNeedsACertificateOfTheAuthority) {
  const TlsFiles known = certify("known");
  const TlsFiles stranger = certify("stranger");
  config.tls = certify("daemon");
  config.tls.client_ca = known.certificate;
  listen();
  EXPECT_TRUE(admits({config.tls.certificate, known.certificate, known.key}));
  EXPECT_FALSE(admits({config.tls.certificate, stranger.certificate, stranger.key}));
  EXPECT_FALSE(admits({config.tls.certificate}));
}

TEST_F(Tls, AKeyOfAnotherCertificateStopsTheStart) {
  config.tls = {certify("daemon").certificate, certify("other").key};
  EXPECT_THAT([&] { listen(); }, FailsWith(Fault::kMachine, "TLS"));
}

TEST_F(Daemon, MetricsHaveCuzksNamesAndNoTextOfARequest) {
  listen();
  std::ignore = prove(job(kPorep, "\"} 1\ninjected 1"));
  std::ignore = prove(flawed(kWindow, "malformed\ninjected 1"));
  for (const std::string& text :
       {get("/metrics").body, call(&Stub::GetMetrics).message.prometheus_text()}) {
    for (const char* line :
         {"cuzk_proofs_completed_total 1\n", "cuzk_proofs_failed_total 1\n", "cuzk_uptime_seconds ",
          "cuzk_queue_depth 0\n", "cuzk_running_jobs 0\n", "cuzk_gpu_workers 2\n",
          R"(cuzk_proofs_completed{proof_kind="porep_c2"} 1)",
          R"(cuzk_proofs_completed{proof_kind="winning_post"} 0)",
          R"(cuzk_proofs_failed{proof_kind="window_post"} 1)",
          R"(cuzk_proof_duration_seconds_count{proof_kind="porep_c2"} 1)",
          R"(cuzk_proof_duration_seconds_sum{proof_kind="snap_update"} 0)",
          R"(filprove_phase_seconds_bucket{phase="msm_h",proof_kind="porep_c2",le="+Inf"} 1)"}) {
      EXPECT_THAT(text, HasSubstr(concat('\n', line)));
    }
    EXPECT_THAT(text, testing::Not(HasSubstr("injected")));
  }
}

TEST_F(Daemon, TheDashboardAsksOnlyForMetricsThatExist) {
  listen();
  std::ignore = prove(job(kPorep, "a"));
  const std::string text = get("/metrics").body;
  const std::string dashboard = json::parse(read_file("packaging/grafana.json")).dump();
  const std::regex metric("(cuzk|filprove)_\\w+");
  std::sregex_iterator name(dashboard.begin(), dashboard.end(), metric);
  ASSERT_NE(name, std::sregex_iterator());
  for (; name != std::sregex_iterator(); ++name) {
    EXPECT_THAT(text, testing::ContainsRegex("\n" + name->str() + "[{ ]"));
  }
}

TEST_F(Daemon, TheStatusJsonHasCuzksKeys) {
  listen();
  const std::string id = "<b>\"\\\n";
  std::ignore = prove(flawed(kSnap, "malformed \xff"));
  const engine::Ticket running = hold(job(kTenPartitions, id));
  const httplib::Response response = get("/status");
  EXPECT_EQ(response.get_header_value("Access-Control-Allow-Origin"), "*");
  const json status = json::parse(response.body);
  for (const auto& [path, names] : std::map<std::string, std::vector<std::string>>{
           {"", {"uptime_secs"}},
           {"/memory", {"total_bytes", "used_bytes", "available_bytes"}},
           {"/synthesis", {"max_concurrent", "active"}},
           {"/pipelines/0", {"proof_kind", "started_secs_ago", "partitions_done"}},
           {"/pipelines/0/partitions/9", {"index", "state", "synth_ms", "gpu_ms"}},
           {"/gpu_workers/1", {"worker_id", "gpu_ordinal", "current_partition", "busy_secs"}},
           {"/allocations", {"pce"}},
           {"/allocations/srs/0", {"circuit_id", "bytes", "last_used_secs_ago", "evictable"}},
           {"/counters", {"total_completed", "total_failed", "completed_by_kind", "queue_depth"}},
           {"/buffers",
            {"synth_in_flight", "provers_in_flight", "aux_in_flight", "shells_in_flight",
             "pending_handles"}}}) {
    for (const std::string& name : names) {
      EXPECT_TRUE(status.contains(json::json_pointer(path) / name)) << path << '/' << name;
    }
  }
  EXPECT_EQ(status["pipelines"][0]["job_id"], id);
  EXPECT_EQ(status["pipelines"][0]["total_partitions"], 10);
  EXPECT_EQ(status["pipelines"][0]["partitions"][0]["state"], "gpu");
  EXPECT_EQ(status["gpu_workers"][0]["current_job"], id);
  EXPECT_EQ(status["gpu_workers"][1]["state"], "idle");
  EXPECT_EQ(status["counters"]["failed_by_kind"]["snap-update"], 1);
  EXPECT_EQ(get("/other").status, 404);
}

TEST_F(Daemon, HttpHealthFailsOnceItDrains) {
  listen();
  EXPECT_EQ(get("/health").status, 200);
  engine->drain({});
  EXPECT_EQ(get("/health").status, 503);
}

TEST_F(Daemon, SigtermFinishesAcceptedJobsAndRefusesNewOnes) {
  std::future<void> daemon = run();
  auto result = hold_call(job(kPorep, "a"));
  std::raise(SIGTERM);
  EXPECT_TRUE(eventually([&] { return health() == kNotServing; }));
  EXPECT_TRUE(eventually([&] {
    return call(&Stub::Prove, prove_request(job(kWinning, "late"))).code == StatusCode::UNAVAILABLE;
  }));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(result.get().proof(), 1));
  daemon.get();
  EXPECT_FALSE(exists(socket));
}

TEST_F(Daemon, TheDrainEndsAtItsLimitOrAtASecondSignal) {
  for (const int signals : {1, 2}) {
    config.drain_timeout = signals == 1 ? std::chrono::milliseconds(1) : std::chrono::hours(1);
    std::future<void> daemon = run();
    auto result = hold_call(job(kPorep, "a"));
    for (int i = 0; i < signals; ++i) std::raise(SIGINT);
    EXPECT_THAT(result.get().error_message(), HasSubstr("shut down"));
    daemon.get();
  }
}

TEST_F(Daemon, WithoutADeviceItStopsServingAndEnds) {
  std::future<void> daemon = run();
  gpu[0].crashes = true;
  EXPECT_THAT(prove(job(kPorep, "a")).error_message(), HasSubstr("an illegal address"));
  EXPECT_TRUE(eventually([&] { return health() != kServing; }));
  EXPECT_THAT([&] { daemon.get(); }, FailsWith(Fault::kDevice, "no device is left"));
}

}  // namespace
}  // namespace filprove::server
