#include "frontends/cuzk/client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <future>

#include "base/cause.h"
#include "base/file.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "frontends/address.h"
#include "frontends/cuzk/messages.h"
#include "frontends/cuzk/wire_error.h"

namespace filprove::frontends {
namespace {

using grpc::StatusCode;
using Stub = wire::ProvingEngine::Stub;

constexpr std::chrono::seconds kQuickCallLimit{10};
constexpr std::chrono::milliseconds kPoll{50};

std::shared_ptr<grpc::ChannelCredentials> credentials(const ClientTls& tls) {
  if (tls.ca.empty() && tls.certificate.empty() && tls.key.empty()) {
    return grpc::InsecureChannelCredentials();
  }
  const auto contents = [](const std::filesystem::path& path) {
    return path.empty() ? std::string() : read_file(path);
  };
  return grpc::SslCredentials({contents(tls.ca), contents(tls.key), contents(tls.certificate)});
}

// cuzk names no fault, and nearly all of its failures are the input's.
Fault fault_of(const wire::AwaitProofResponse& result) {
  for (const Fault fault : {Fault::kUsage, Fault::kKey, Fault::kResource, Fault::kDevice,
                            Fault::kMachine, Fault::kCancelled}) {
    if (telemetry::fault_name(fault) == result.fault()) return fault;
  }
  return Fault::kInput;
}

Cause cause_of(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find({kCauseTrailer.data(), kCauseTrailer.size()});
  if (found == trailers.end()) return Cause::kOther;
  return cause_named({found->second.data(), found->second.size()});
}

std::vector<engine::JobSpan> spans_of(const wire::AwaitProofResponse& result) {
  using std::chrono::microseconds;
  const Clock::time_point start = Clock::now() - std::chrono::milliseconds(result.total_ms());
  std::vector<engine::JobSpan> spans;
  for (const wire::PhaseSpan& span : result.spans()) {
    const auto* name = std::ranges::find(kPhaseNames, span.phase());
    if (name == kPhaseNames.end()) continue;
    spans.emplace_back(
        Span{static_cast<Phase>(name - kPhaseNames.begin()), span.partition(),
             start + microseconds(span.start_us()), microseconds(span.duration_us()), span.bytes()},
        result.job_id(), span.device());
  }
  return spans;
}

}  // namespace

struct Client::Connection {
  void check(const grpc::Status& status, const grpc::ClientContext& context) const {
    const Cause cause = cause_of(context);
    const std::string& reason = status.error_message();
    switch (status.error_code()) {
      case StatusCode::OK:
        return;
      case StatusCode::INVALID_ARGUMENT:
        fail(Fault::kInput, cause, reason);
      case StatusCode::FAILED_PRECONDITION:
        fail(Fault::kKey, cause, reason);
      case StatusCode::RESOURCE_EXHAUSTED:
        fail(Fault::kResource, cause, "the daemon at ", address, " refused: ", reason);
      default:
        fail(Fault::kMachine, cause, "cannot use the daemon at ", address, ": ", reason);
    }
  }

  template <class Request, class Response>
  Response call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request, bool quick) const {
    grpc::ClientContext context;
    if (quick) context.set_deadline(std::chrono::system_clock::now() + kQuickCallLimit);
    Response response;
    check(((*stub).*method)(&context, request, &response), context);
    return response;
  }

  std::string address;
  std::unique_ptr<Stub> stub;
};

Client::Client(const std::string& address, const ClientTls& tls)
    : connection_(std::make_unique<Connection>(Address::parse(address).text())) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Retries would keep a second copy of the request.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A call to a host that has vanished fails after these two times.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A thousand WindowPoSts list their sectors in more than the usual 4 MiB.
  arguments.SetMaxReceiveMessageSize(64 << 20);
  // Each client gets a connection of its own, which ends with it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  connection_->stub = wire::ProvingEngine::NewStub(
      grpc::CreateCustomChannel(connection_->address, credentials(tls), arguments));
}

Client::~Client() = default;

RemoteProof Client::prove(engine::Submission submission, Clock::time_point deadline) const {
  Work* const observer = submission.observer;
  wire::ProveRequest request;
  *request.mutable_submit() = to_message(std::move(submission));
  grpc::ClientContext context;
  if (deadline != Clock::time_point::max()) {
    context.set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
  }
  wire::ProveResponse response;
  auto call = std::async(std::launch::async,
                         [&] { return connection_->stub->Prove(&context, request, &response); });
  try {
    while (observer != nullptr && call.wait_for(kPoll) == std::future_status::timeout) {
      observer->checkpoint();
    }
  } catch (...) {
    context.TryCancel();
    throw;
  }
  const grpc::Status status = call.get();
  if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED &&
      deadline != Clock::time_point::max()) {
    fail(Fault::kCancelled, Cause::kDeadline, "no proof came within --timeout");
  }
  connection_->check(status, context);

  const wire::AwaitProofResponse& result = response.result();
  if (result.status() != wire::AwaitProofResponse::COMPLETED) {
    throw Error(fault_of(result), cause_named(result.cause()), result.error_message())
        .about_sectors({result.faulty_sectors().begin(), result.faulty_sectors().end()});
  }
  return {result.job_id(),      result.proof(),        result.queue_wait_ms(),
          result.srs_load_ms(), result.synthesis_ms(), result.gpu_compute_ms(),
          result.total_ms(),    spans_of(result)};
}

bool Client::preload(filecoin::CircuitId id) const {
  wire::PreloadSrsRequest request;
  request.set_circuit_id(id.name());
  return connection_->call(&Stub::PreloadSRS, request, false).already_loaded();
}

uint64_t Client::drain(DrainStep step) const {
  wire::DrainRequest request;
  request.set_step(static_cast<wire::DrainRequest::Step>(step));
  return connection_->call(&Stub::Drain, request, true).sealing_left();
}

RemoteStatus Client::status() const {
  const auto response = connection_->call(&Stub::GetStatus, wire::GetStatusRequest(), true);
  RemoteStatus status{.total_proofs_completed = response.total_proofs_completed(),
                      .total_proofs_failed = response.total_proofs_failed(),
                      .uptime_seconds = response.uptime_seconds(),
                      .pinned_memory_bytes = response.pinned_memory_bytes(),
                      .pinned_memory_limit_bytes = response.pinned_memory_limit_bytes(),
                      .version = response.version(),
                      .commit = response.commit()};
  for (const wire::GPUStatus& gpu : response.gpus()) {
    status.gpus.emplace_back(gpu.ordinal(), gpu.name(), gpu.vram_total_bytes(),
                             gpu.vram_free_bytes(), gpu.current_job_id(), gpu.current_proof_kind(),
                             gpu.problem(), gpu.vram_used_bytes(), gpu.vram_peak_bytes());
  }
  for (const wire::SRSStatus& key : response.loaded_srs()) {
    const bool known = wire::SRSStatus::Tier_IsValid(key.tier());
    status.keys.emplace_back(key.circuit_id(),
                             known ? static_cast<engine::Tier>(key.tier()) : engine::Tier::kCold,
                             key.size_bytes(), key.ref_count(), key.state(), key.problem());
  }
  for (const wire::DerivationStatus& one : response.derivations()) {
    status.derivations.emplace_back(one.circuit_id(), one.state(), one.percent(), one.problem());
  }
  for (const wire::QueueStatus& queue : response.queues()) {
    status.queues.emplace_back(queue.proof_kind(), queue.pending(), queue.in_progress());
  }
  return status;
}

std::optional<std::string> Client::query(const std::string& path,
                                         const std::map<std::string, std::string>& parameters,
                                         Clock::duration timeout) const {
  wire::QueryRequest request;
  request.set_path(path);
  request.mutable_parameters()->insert(parameters.begin(), parameters.end());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  wire::QueryResponse response;
  const grpc::Status status = connection_->stub->Query(&context, request, &response);
  if (status.error_code() == StatusCode::UNIMPLEMENTED) return std::nullopt;
  connection_->check(status, context);
  return std::move(*response.mutable_json());
}

std::string Client::metrics() const {
  return connection_->call(&Stub::GetMetrics, wire::GetMetricsRequest(), true).prometheus_text();
}

}  // namespace filprove::frontends
