// The gRPC service, the status listener and the daemon's life, on fake GPUs.
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>

#include <sys/socket.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "daemon/overlap.h"
#include "daemon/serve.h"
#include "engine/rig.h"
#include "frontends/cuzk/client.h"
#include "frontends/cuzk/messages.h"
#include "frontends/cuzk/rpc_server.h"
#include "frontends/cuzk/rpc_service.h"
#include "frontends/sockets.h"
#include "frontends/web/status_server.h"
#include "support/http_client.h"

namespace filprove::daemon {
namespace {

using namespace frontends;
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
    config.state_folder = folder / "state";
    std::signal(SIGPIPE, SIG_IGN);
    cuzk.listen = "unix://" + socket.string();
  }
  void TearDown() override {
    http.reset();
    rpc.reset();
    Rig::TearDown();
  }

  FrontendContext frontend_context() { return {*engine, metrics, config.state_folder, *sockets}; }

  void listen() {
    engine.emplace(settings, devices(), telemetry::Observers{&metrics, this}, catalog());
    rpc.emplace(cuzk, frontend_context());
    http.emplace(Address::parse("127.0.0.1:0"), frontend_context());
    cuzk.listen = rpc->address().text();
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
    return CreateCustomChannel(cuzk.listen, grpc::InsecureChannelCredentials(), arguments);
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

  [[nodiscard]] toy::HttpAnswer get(const std::string& path) const {
    return toy::http_get(http->address().port, path);
  }

  const fs::path socket = folder / "run/d.sock";
  Config config;
  CuzkSettings& cuzk = config.of<CuzkSettings>();
  Metrics metrics;
  std::optional<Sockets> sockets{std::in_place};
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

TEST_F(Daemon, AWaitingCallHoldsNoThread) {
  constexpr int kCalls = 200;
  listen();
  const engine::Ticket running = hold(job(kPorep, "a"));
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  Stub stub(connect());
  const auto before = threads();
  const auto request = about<wire::AwaitProofRequest>("a");
  std::vector<std::pair<grpc::ClientContext, Result>> calls(kCalls);
  std::atomic<int> answered = 0;
  for (auto& [context, result] : calls) {
    stub.async()->AwaitProof(&context, &request, &result, [&](const grpc::Status&) { ++answered; });
  }
  // It follows the others on their connection.
  grpc::ClientContext context;
  wire::GetStatusResponse status;
  EXPECT_TRUE(stub.GetStatus(&context, {}, &status).ok());
  EXPECT_LT(threads() - before, kCalls / 4);
  gpu[0].step_gate.open();
  ASSERT_TRUE(eventually([&] { return answered == kCalls; }));
  for (const auto& call : calls) EXPECT_EQ(call.second.proof(), running.wait().proof);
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
    auto answer = std::async(std::launch::async, [&] {
      return call(&Stub::Prove, prove_request(job(kPorep, "a")), &context).code;
    });
    if (hangs_up && eventually([&] { return gpu[0].step_gate.waiting() == 1; }))
      context.TryCancel();
    answer.wait();
    return eventually([&] {
      const engine::Status status = engine->status();
      const engine::Counts total = status.total();
      return total.cancelled == 1 && total.timed_out == (hangs_up ? 0 : 1) &&
             status.memory.used_bytes() == 0 && gpu[0].step_gate.waiting() == 0;
    });
  };
  grpc::ClientContext goes;
  EXPECT_TRUE(stops(goes, true));
  grpc::ClientContext late;
  late.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  EXPECT_TRUE(stops(late, false));
  EXPECT_THAT(get("/metrics").body,
              HasSubstr(R"(filprove_jobs_timed_out_total{proof_kind="porep_c2"} 1)"));
  EXPECT_EQ(engine->status().total().failed, 1);
  EXPECT_THAT(engine->status().failures.at(0).reason, HasSubstr("deadline passed"));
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

TEST_F(Daemon, AQueueFullOfPorepHoldsUpOnlySealing) {
  listen();
  gpu[0].step_gate.shut();
  for (uint32_t i = 0; i < settings.max_sealing_jobs; ++i) submit(job(kTenPartitions, "porep"));
  const auto refused = call(&Stub::SubmitProof, to_message(job(kPorep, "one more")));
  EXPECT_EQ(refused.code, StatusCode::RESOURCE_EXHAUSTED);
  EXPECT_THAT(refused.reason, HasSubstr("queue.max_sealing_jobs"));
  auto waiting = std::async(std::launch::async, [&] { return prove(job(kSnap, "waits", 8)); });
  EXPECT_TRUE(eventually([&] { return engine->status().counts[Kind::kSnap].waiting == 1; }));
  EXPECT_TRUE(proves(prove(job(kWinning, "block", 9)).proof(), 9));
  EXPECT_EQ(gpu[0].steps, 0);
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(waiting.get().proof(), 8));
}

TEST_F(Daemon, ARequestThatWaitsStaysWithItsSenderAndCanTimeOut) {
  settings.max_post_jobs = 1;
  listen();
  const engine::Ticket running = hold(job(kWindow, "running"));
  const uint64_t held = engine->status().memory.request_bytes;
  grpc::ClientContext late;
  late.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
  auto answer = std::async(std::launch::async, [&] {
    return call(&Stub::Prove, prove_request(flawed(kWindow, std::string(kMiB, ' '))), &late).code;
  });
  EXPECT_TRUE(eventually([&] { return engine->status().total().waiting == 1; }));
  EXPECT_EQ(engine->status().memory.request_bytes, held);
  EXPECT_EQ(answer.get(), StatusCode::DEADLINE_EXCEEDED);
  EXPECT_TRUE(
      eventually([&] { return engine->status().counts[Kind::kWindowPost].timed_out == 1; }));
  EXPECT_EQ(engine->status().total().waiting, 0);
}

TEST_F(Daemon, ACompressedRequestAndAnUnknownPriorityAreServed) {
  listen();
  wire::ProveRequest request = prove_request(flawed(kWinning, std::string(kMiB, ' ')));
  request.mutable_submit()->set_priority(static_cast<wire::Priority>(99));
  grpc::ClientContext context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  EXPECT_TRUE(proves(call(&Stub::Prove, request, &context).message.result().proof(), 1));
  EXPECT_EQ(gpu[0].steps, 0);
  EXPECT_EQ(engine->status().memory.request_bytes, 0);
}

TEST_F(Daemon, ARequestPastALimitIsRefused) {
  cuzk.max_message_bytes = kMiB;
  listen();
  const auto code = [&](engine::Submission submission) {
    return call(&Stub::Prove, prove_request(std::move(submission))).code;
  };
  EXPECT_EQ(code(flawed(kPorep, std::string(kMiB, ' '))), StatusCode::RESOURCE_EXHAUSTED);
  engine::Submission long_list = job(kWindow, "a");
  long_list.request.vanilla_proofs.resize(kMaxFields);
  EXPECT_EQ(code(long_list), StatusCode::RESOURCE_EXHAUSTED);
  long_list.request.vanilla_proofs.assign(2349, std::string(400, ' '));
  EXPECT_EQ(code(long_list), StatusCode::OK);
  const auto long_id = about<wire::CancelProofRequest>(std::string(kMiB / 2, 'x'));
  EXPECT_THAT(call(&Stub::CancelProof, long_id).reason, HasSubstr("limit is 65536"));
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
  rpc->begin_drain();
  EXPECT_EQ(health(field('\x0a')), kNotServing);
}

TEST_F(Daemon, TheSocketHasItsModeAndIsNotTakenFromALiveDaemon) {
  cuzk.socket_mode = 0640;
  listen();
  EXPECT_EQ(status(socket).permissions(), fs::perms(0640));
  EXPECT_THAT([&] { RpcServer(cuzk, frontend_context()); }, FailsWith(Fault::kMachine, "in use"));
  // What a killed daemon leaves behind.
  create_hard_link(socket, folder / "stale");
  rpc.reset();
  http.reset();
  sockets.emplace();
  rename(folder / "stale", socket);
  rpc.emplace(cuzk, frontend_context());
  EXPECT_EQ(health(), kServing);

  cuzk.listen = "unix://" + files(kPorep).params.string();
  EXPECT_THAT([&] { RpcServer(cuzk, frontend_context()); },
              FailsWith(Fault::kMachine, "not a socket"));
}

TEST_F(Daemon, APortIsNotSharedWithAnotherDaemon) {
  cuzk.listen = "127.0.0.1:0";
  listen();
  EXPECT_TRUE(proves(Client(cuzk.listen).prove(job(kPorep, "a")).proof, 1));
  EXPECT_THAT([&] { RpcServer(cuzk, frontend_context()); }, FailsWith(Fault::kMachine, "taken"));
  EXPECT_THAT([&] { StatusServer(http->address(), frontend_context()); },
              FailsWith(Fault::kMachine, "taken"));
}

class Tls : public Daemon {
 public:
  Tls() { cuzk.listen = "127.0.0.1:0"; }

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
      return proves(Client(cuzk.listen, tls).prove(job(kPorep, "a")).proof, 1);
    } catch (const Error&) {
      return false;
    }
  }
};

TEST_F(Tls, TheListenerSpeaksNothingElse) {
  cuzk.tls = certify("daemon");
  listen();
  EXPECT_TRUE(admits({cuzk.tls.certificate}));
  EXPECT_FALSE(admits({}));
  EXPECT_FALSE(admits({certify("other").certificate}));
}

TEST_F(Tls, AClientNeedsACertificateOfTheAuthority) {
  const TlsFiles known = certify("known");
  const TlsFiles stranger = certify("stranger");
  cuzk.tls = certify("daemon");
  cuzk.tls.client_ca = known.certificate;
  listen();
  EXPECT_TRUE(admits({cuzk.tls.certificate, known.certificate, known.key}));
  EXPECT_FALSE(admits({cuzk.tls.certificate, stranger.certificate, stranger.key}));
  EXPECT_FALSE(admits({cuzk.tls.certificate}));
}

TEST_F(Tls, AReloadTakesNewFilesAndKeepsTheOldIfTheyAreBad) {
  const TlsFiles first = certify("first");
  cuzk.tls = {folder / "live.crt", folder / "live.key"};
  const auto install = [&](const TlsFiles& files) {
    write_file(cuzk.tls.certificate, read_file(files.certificate));
    write_file(cuzk.tls.key, read_file(files.key));
  };
  install(first);
  listen();
  const Client connected(cuzk.listen, {first.certificate});
  EXPECT_TRUE(proves(connected.prove(flawed(kPorep, std::string(8 * kMiB, ' '))).proof, 1));

  const TlsFiles second = certify("second");
  install({second.certificate, first.key});
  EXPECT_THAT([&] { rpc->reload(); }, FailsWith(Fault::kMachine, "live.key"));
  EXPECT_TRUE(admits({first.certificate}));
  install(second);
  rpc->reload();
  EXPECT_TRUE(admits({second.certificate}));
  EXPECT_FALSE(admits({first.certificate}));
  EXPECT_TRUE(proves(connected.prove(job(kPorep, "b")).proof, 1));
}

TEST_F(Tls, AKeyOfAnotherCertificateStopsTheStart) {
  cuzk.tls = {certify("daemon").certificate, certify("other").key};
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

TEST_F(Daemon, TheStatusJsonHasCuzksKeys) {
  listen();
  const std::string id = "<b>\"\\\n";
  std::ignore = prove(flawed(kSnap, "malformed \xff"));
  const engine::Ticket running = hold(job(kTenPartitions, id));
  const json status = json::parse(get("/status").body);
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
  EXPECT_EQ(get("/ready").body, "ready\n");
  engine->drain({});
  EXPECT_EQ(get("/health").status, 503);
  EXPECT_EQ(get("/ready").status, 503);
}

TEST_F(Daemon, SigtermFinishesAcceptedJobsAndTakesOnlyPost) {
  std::future<void> daemon = run();
  auto result = hold_call(job(kPorep, "a"));
  std::raise(SIGTERM);
  EXPECT_TRUE(eventually([&] { return health() == kNotServing; }));
  EXPECT_TRUE(eventually([&] {
    return call(&Stub::SubmitProof, to_message(flawed(kSnap, "malformed"))).code ==
           StatusCode::UNAVAILABLE;
  }));
  EXPECT_TRUE(proves(prove(job(kWinning, "late", 2)).proof(), 2));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(result.get().proof(), 1));
  daemon.get();
  EXPECT_FALSE(exists(socket));
}

TEST_F(Daemon, SigtermServesTheCallsThatWaitAtAFullQueue) {
  settings.max_sealing_jobs = 1;
  std::future<void> daemon = run();
  auto first = hold_call(job(kPorep, "a"));
  auto waiting = std::async(std::launch::async, [&] { return prove(job(kPorep, "b", 2)); });
  const Client client(cuzk.listen);
  ASSERT_TRUE(eventually([&] { return client.drain(DrainStep::kCount) == 2; }));
  std::raise(SIGTERM);
  EXPECT_TRUE(eventually([&] { return health() == kNotServing; }));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(first.get().proof(), 1));
  EXPECT_TRUE(proves(waiting.get().proof(), 2));
  daemon.get();
}

TEST_F(Daemon, ARefusalAndAFailureKeepTheirTypeAcrossGrpc) {
  settings.max_sealing_jobs = 0;
  listen();
  const auto error_of = [&](engine::Submission submission) {
    try {
      std::ignore = Client(cuzk.listen).prove(std::move(submission));
    } catch (const Error& error) {
      return error;
    }
    return Error(Fault::kUsage, "it was proved");
  };
  EXPECT_EQ(error_of(job(kPorep, "a")).cause(), Cause::kQueueFull);
  EXPECT_TRUE(error_of(job(kPorep, "a")).can_retry());
  EXPECT_FALSE(error_of(flawed(kWindow, "malformed")).can_retry());
  engine->drain({});
  EXPECT_EQ(error_of(job(kWindow, "late")).cause(), Cause::kStopping);
}

// Two engines that share a card, as during a handover.
TEST_F(Daemon, PostGoesFirstAcrossAHandoverAndTheOldJobsStayVisible) {
  start();
  std::vector<engine::Device> card;
  card.emplace_back(std::make_unique<FakeGpu>(0, gpu[1]));
  engine::Engine successor(settings, std::move(card), {}, catalog());
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  Overlap of_old(*engine, {});
  Overlap of_new(successor, Descriptor(ends[1]));
  const auto comes = [&](const auto& condition) {
    return eventually([&] {
      of_old.exchange();
      of_new.exchange();
      return condition();
    });
  };
  const engine::Ticket backlog = hold(job(kTenPartitions, "backlog"));
  const engine::Ticket doomed = engine->submit(job(kPorep, "doomed"));
  of_old.begin_with_successor(Descriptor(ends[0]));
  ASSERT_TRUE(comes([&] { return successor.status().jobs.size() == 2; }));
  EXPECT_EQ(successor.status().jobs[0].id, "backlog");
  EXPECT_EQ(successor.status().jobs[0].state, engine::kInReplacedDaemon);
  doomed.time_out("too late");
  EXPECT_TRUE(comes([&] { return successor.status().total().failed == 1; }));
  EXPECT_EQ(successor.status().failures.at(0).reason, "too late");

  // The old daemon gives the card up for a PoSt, and gets it back for its backlog.
  gpu[1].is_full = true;
  const engine::Ticket window = successor.submit(job(kWindow, "window"));
  ASSERT_TRUE(comes([&] { return gpu[0].gave_up_scratch.load(); }));
  gpu[0].is_full = true;
  gpu[0].step_gate.open();
  gpu[1].is_full = false;
  EXPECT_TRUE(proves(window.wait().proof, 1));
  ASSERT_TRUE(comes([&] { return gpu[1].gave_up_scratch.load(); }));
  gpu[0].is_full = false;
  EXPECT_TRUE(proves(backlog.wait().proof, 1, 10));
  EXPECT_TRUE(comes([&] { return successor.status().total().completed == 2; }));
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
  EXPECT_TRUE(eventually([&] { return health() == kNotServing; }));
  EXPECT_THAT([&] { daemon.get(); }, FailsWith(Fault::kDevice, "no device is left"));
}

}  // namespace
}  // namespace filprove::daemon
