#include "frontends/cuzk/rpc_service.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/server_builder.h>

#include "base/bytes.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "frontends/cuzk/call.h"
#include "frontends/cuzk/messages.h"
#include "frontends/cuzk/request_bytes.h"
#include "frontends/history_reads.h"
#include "frontends/status_json.h"
#include "frontends/task_threads.h"

namespace filprove::frontends {
namespace {

using google::protobuf::io::CodedInputStream;
using grpc::StatusCode;

constexpr uint64_t kMaxBytesWithoutJob = 64 * kKiB;
// gRPC unpacks a request before it says how large that is, and gzip can make 1,000 bytes of one.
constexpr uint64_t kMaxPackedBytesWithoutJob = 2 * kKiB;
constexpr size_t kMaxBlockingCalls = 16;
constexpr std::chrono::seconds kEpoch{30};

template <class Request>
Request decode(grpc::ByteBuffer& bytes) {
  {
    grpc::ProtoBufferReader reader(&bytes);
    CodedInputStream input(&reader);
    check_field_count(input, *Request::descriptor());
  }
  Request request;
  if (!grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok()) {
    fail(Fault::kInput, "the request is not a valid ", Request::descriptor()->name());
  }
  return request;
}

// A call's deadline is its job's only if it waits for the proof. Curio gives every call the same
// half hour, which says nothing of when a block is due.
telemetry::Origin origin_of(const Call& call, filecoin::Kind kind, bool waits_for_proof) {
  telemetry::Origin origin{.caller = "grpc " + call.peer()};
  const std::optional<Clock::time_point> deadline = call.deadline();
  if (waits_for_proof && deadline &&
      (kind != filecoin::Kind::kWinningPost || *deadline < Clock::now() + kEpoch)) {
    origin.deadline = deadline;
  }
  return origin;
}

engine::Submission submission_of(const Call& call, wire::SubmitProofRequest& message,
                                 bool waits_for_proof) {
  engine::Submission submission = take_submission(message);
  const filecoin::Request& request = submission.request;
  submission.origin = origin_of(call, request.kind, waits_for_proof);
  submission.origin.miner = request.miner_id;
  // Zero may be a field that was left out.
  if (!filecoin::names_of(request.kind).is_post && request.sector_number != 0) {
    submission.origin.sectors = {request.sector_number};
  }
  return submission;
}

void check_size(uint64_t bytes, uint64_t limit, std::string_view setting) {
  if (bytes <= limit) return;
  fail(Fault::kResource, "the request has ", bytes, " bytes, and the limit is ", limit, setting);
}

// Stops when the call's deadline passes or its client goes.
class CallWork : public Work {
 public:
  explicit CallWork(Call& call) : call_(call) {}
  void checkpoint() override {
    if (call_.is_finished()) fail(Fault::kCancelled, "the caller has gone");
  }

 private:
  Call& call_;
};

// Reflection lists only a service that has a method of the ordinary kind. This is that one.
class MetricsMethod
    : public wire::ProvingEngine::WithRawCallbackMethod_GetMetrics<wire::ProvingEngine::Service> {
 public:
  MetricsMethod(const engine::Engine& engine, const Metrics& metrics)
      : engine_(engine), metrics_(metrics) {
    const auto& service = *wire::ProveRequest::descriptor()->file()->service(0);
    for (int i = 0; i < service.method_count(); ++i) {
      if (service.method(i)->name() != "GetMetrics") MarkMethodGeneric(i);
    }
  }

 private:
  using WithRawCallbackMethod_GetMetrics::GetMetrics;
  grpc::ServerUnaryReactor* GetMetrics(grpc::CallbackServerContext* context,
                                       const grpc::ByteBuffer* request,
                                       grpc::ByteBuffer* response) override {
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    try {
      check_size(request->Length(), kMaxBytesWithoutJob, " for this method");
      wire::GetMetricsResponse message;
      message.set_prometheus_text(metrics_.text(engine_.status()));
      reactor->Finish(encode(message, *response));
    } catch (...) {
      reactor->Finish(status_of_current_exception());
    }
    return reactor;
  }

  const engine::Engine& engine_;
  const Metrics& metrics_;
};

// The other methods are served as streams of bytes. So a request is read only when it is wanted,
// and its fields are counted before the message is built.
class Service : public grpc::CallbackGenericService {
 public:
  Service(const FrontendContext& context, const Uploads& uploads, uint64_t max_message_bytes)
      : context_(context),
        engine_(context.engine),
        metrics_method_(engine_, context.metrics),
        uploads_(uploads),
        max_message_bytes_(max_message_bytes) {
    answer_when_admitted("SubmitProof", &Service::submit, engine::Wait::kNever);
    answer_when_admitted("Prove", &Service::prove, engine::Wait::kLimited);
    answer_small("AwaitProof", handler_of(&Service::await));
    answer_small("CancelProof", handler_of(&Service::cancel));
    answer_small("Drain", handler_of(&Service::drain));
    answer_small("GetStatus", handler_of(&Service::status));
    answer_on_thread("PreloadSRS", &Service::preload);
    answer_on_thread("EvictSRS", &Service::evict);
    answer_on_thread("Query", &Service::query);
  }

  void add_to(grpc::ServerBuilder& builder) {
    builder.RegisterService(&metrics_method_).RegisterCallbackGenericService(this);
  }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const auto method = methods_.find(context->method());
    if (method == methods_.end()) return CallbackGenericService::CreateReactor(context);
    return &Call::begin(*context, uploads_, method->second);
  }

  void add_method(const char* name, Call::Begun begun) {
    methods_[concat('/', wire::ProvingEngine::service_full_name(), '/', name)] = std::move(begun);
  }

  template <class Parameter>
  Call::Handler handler_of(void (Service::*method)(Call&, Parameter)) {
    // Decoding empties the buffer, which would otherwise be kept for as long as the call waits.
    return [this, method](Call& call, grpc::ByteBuffer& request) {
      (this->*method)(call, decode<std::remove_cvref_t<Parameter>>(request));
    };
  }

  // For methods that bring no job. The handler must not block.
  void answer_small(const char* name, const Call::Handler& handler) {
    add_method(name, [handler](Call& begun, const Preview& preview) {
      check_size(preview.bytes, kMaxBytesWithoutJob, " for this method");
      if (preview.compressed) {
        check_size(preview.bytes, kMaxPackedBytesWithoutJob, " for this method, if compressed");
      }
      begun.read([handler](Call& call, grpc::ByteBuffer& request) {
        check_size(request.Length(), kMaxBytesWithoutJob, " for this method");
        handler(call, request);
      });
    });
  }

  // For methods that bring a job. The request is read once the queue has room for it.
  template <class Request>
  void answer_when_admitted(const char* name, void (Service::*method)(Call&, Request),
                            engine::Wait wait) {
    add_method(name,
               [this, wait, handler = handler_of(method)](Call& call, const Preview& preview) {
                 check_size(preview.bytes, max_message_bytes_, " (daemon.max_message_size)");
                 constexpr bool kWaitsForProof = std::is_same_v<Request, wire::ProveRequest>;
                 engine::Application application = application_of(preview, kWaitsForProof);
                 if (preview.compressed) application.bytes = max_message_bytes_;
                 application.wait = wait;
                 application.origin = origin_of(call, application.kind, kWaitsForProof);
                 call.read_when_granted(engine_.admit(std::move(application)), handler);
               });
  }

  // For methods that take a while, such as those that move keys.
  template <class Request, class Response>
  void answer_on_thread(const char* name, Response (Service::*method)(Work&, const Request&)) {
    answer_small(name, [this, method](Call& begun, grpc::ByteBuffer& bytes) {
      if (threads_.running() >= kMaxBlockingCalls) {
        fail(Fault::kResource, kMaxBlockingCalls, " calls of such methods are under way already");
      }
      threads_.start([this, method, call = begun.shared_from_this(),
                      request = decode<Request>(bytes)](const std::stop_token& /*stop*/) {
        call->refuse_on_error([&] {
          CallWork work(*call);
          call->answer((this->*method)(work, request));
        });
      });
    });
  }

  [[nodiscard]] engine::Ticket ticket_of(const std::string& id) const {
    std::optional<engine::Ticket> ticket = engine_.find(id);
    if (!ticket) {
      throw Refusal{StatusCode::NOT_FOUND,
                    concat("no job has this id, or its result has expired: ", id)};
    }
    return *std::move(ticket);
  }

  void submit(Call& call, wire::SubmitProofRequest request) {
    engine::Submission submission = submission_of(call, request, /*waits_for_proof=*/false);
    submission.keep_result = true;
    const engine::Ticket ticket = engine_.submit(std::move(submission), call.take_admission());
    wire::SubmitProofResponse response;
    response.set_job_id(ticket.id());
    response.set_queue_position(ticket.position());
    call.answer(response);
  }

  void await(Call& call, const wire::AwaitProofRequest& request) {
    const engine::Ticket ticket = ticket_of(request.job_id());
    call.when_ended(ticket,
                    [&call](const engine::Outcome& outcome) { call.answer(to_message(outcome)); });
    if (request.timeout_ms() == 0) return;
    wire::AwaitProofResponse response;
    response.set_job_id(ticket.id());
    response.set_status(wire::AwaitProofResponse::TIMEOUT);
    response.set_error_message(
        concat("the job has not ended after ", request.timeout_ms(), " ms; it goes on"));
    call.answer_after(request.timeout_ms(), std::make_shared<wire::AwaitProofResponse>(response));
  }

  void prove(Call& call, wire::ProveRequest request) {
    if (!request.has_submit()) fail(Fault::kInput, "the request has no `submit`");
    engine::Submission submission =
        submission_of(call, *request.mutable_submit(), /*waits_for_proof=*/true);
    const engine::Ticket ticket = engine_.submit(std::move(submission), call.take_admission());
    call.own(ticket);
    call.when_ended(ticket, [&call](const engine::Outcome& outcome) {
      wire::ProveResponse response;
      *response.mutable_result() = to_message(outcome);
      call.answer(response);
    });
  }

  void cancel(Call& call, const wire::CancelProofRequest& request) {
    const std::optional<engine::Ticket> ticket = engine_.find(request.job_id());
    wire::CancelProofResponse response;
    response.set_was_running(ticket && ticket->cancel());
    call.answer(response);
  }

  void drain(Call& call, const wire::DrainRequest& request) {
    if (request.step() == wire::DrainRequest::BEGIN) engine_.pause_sealing(true);
    if (request.step() == wire::DrainRequest::UNDO) engine_.pause_sealing(false);
    wire::DrainResponse response;
    response.set_sealing_left(engine_.status().sealing_left);
    call.answer(response);
  }

  void status(Call& call, const wire::GetStatusRequest& /*request*/) {
    call.answer(to_message(engine_.status()));
  }

  wire::PreloadSrsResponse preload(Work& work, const wire::PreloadSrsRequest& request) {
    const Clock::time_point start = Clock::now();
    wire::PreloadSrsResponse response;
    response.set_already_loaded(
        engine_.preload(filecoin::CircuitId::parse(request.circuit_id()), work));
    response.set_load_time_ms(whole_ms(Clock::now() - start));
    return response;
  }

  wire::EvictSrsResponse evict(Work& /*work*/, const wire::EvictSrsRequest& request) {
    const auto id = filecoin::CircuitId::parse(request.circuit_id());
    wire::EvictSrsResponse response;
    try {
      const std::optional<uint64_t> freed = engine_.evict(id);
      response.set_was_loaded(freed.has_value());
      response.set_freed_bytes(freed.value_or(0));
    } catch (const Error& error) {
      if (error.fault() != Fault::kResource) throw;
      throw Refusal{StatusCode::FAILED_PRECONDITION, error.what()};
    }
    return response;
  }

  wire::QueryResponse query(Work& work, const wire::QueryRequest& request) {
    wire::QueryResponse response;
    response.set_json(
        request.path() == "/status"
            ? status_json(context_)
            : read_history(
                  context_,
                  {request.path(), {request.parameters().begin(), request.parameters().end()}},
                  work));
    return response;
  }

  const FrontendContext context_;
  engine::Engine& engine_;
  MetricsMethod metrics_method_;
  const Uploads& uploads_;
  const uint64_t max_message_bytes_;
  std::map<std::string, Call::Begun> methods_;  // by their paths
  TaskThreads threads_;
};

}  // namespace

std::shared_ptr<void> add_service(grpc::ServerBuilder& builder, const FrontendContext& context,
                                  const Uploads& uploads, uint64_t max_message_bytes) {
  auto service = std::make_shared<Service>(context, uploads, max_message_bytes);
  service->add_to(builder);
  return service;
}

}  // namespace filprove::frontends
