#include "frontends/cuzk/rpc_service.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/bytes.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "frontends/cuzk/call.h"
#include "frontends/cuzk/messages.h"

namespace filprove::frontends {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::io::CodedInputStream;
using grpc::ServerContext;
using grpc::StatusCode;

constexpr uint64_t kMaxBytesWithoutJob = 64 * kKiB;

// Walks the encoded message without building it: an empty list entry takes two bytes to send and
// forty to hold, so the limit on a message's size does not bound its memory.
void count_fields(CodedInputStream& input, const Descriptor& type, size_t& fields) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  while (const uint32_t tag = input.ReadTag()) {
    if (++fields > kMaxFields) {
      fail(Fault::kResource, "the request has more than ", kMaxFields, " fields and list entries");
    }
    const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    uint64_t number = 0;
    int length = 0;
    bool sound = false;
    if (tag % 8 == kVarint) sound = input.ReadVarint64(&number);
    if (tag % 8 == kFixed64) sound = input.Skip(8);
    if (tag % 8 == kFixed32) sound = input.Skip(4);
    if (tag % 8 == kDelimited && input.ReadVarintSizeAsInt(&length)) {
      if (field != nullptr && field->message_type() != nullptr) {
        const auto outer = input.PushLimit(length);
        count_fields(input, *field->message_type(), fields);
        input.PopLimit(outer);
        continue;
      }
      sound = input.Skip(length);
    }
    if (!sound) fail(Fault::kInput, "the request is not a valid ", type.name());
  }
}

template <class Request>
Request decode(grpc::ByteBuffer& bytes) {
  {
    grpc::ProtoBufferReader reader(&bytes);
    CodedInputStream input(&reader);
    size_t fields = 0;
    count_fields(input, *Request::descriptor(), fields);
  }
  Request request;
  if (!grpc::SerializationTraits<Request>::Deserialize(&bytes, &request).ok()) {
    fail(Fault::kInput, "the request is not a valid ", Request::descriptor()->name());
  }
  return request;
}

// Protobuf's libraries write fields in the order of their numbers, so a request starts with its id
// and its kind. One that does not, or is compressed, counts as sealing until it has been read.
engine::Application application_of(const Preview& preview, bool is_wrapped) {
  constexpr uint32_t kFirstField = 0x0a;  // the tag of `submit`, and of `request_id`
  constexpr uint32_t kKindField = 0x10;
  engine::Application application{.bytes = preview.bytes};
  CodedInputStream input(reinterpret_cast<const uint8_t*>(preview.head.data()),
                         static_cast<int>(preview.head.size()));
  int length = 0;
  uint32_t kind = 0;
  const auto begins_text = [&] {
    return input.ExpectTag(kFirstField) && input.ReadVarintSizeAsInt(&length);
  };
  if (preview.compressed || (is_wrapped && !begins_text())) return application;
  if (begins_text() && !input.ReadString(&application.request_id, length)) {
    return {.bytes = preview.bytes};
  }
  if (input.ExpectTag(kKindField) && input.ReadVarint32(&kind) &&
      kind != wire::PROOF_KIND_UNSPECIFIED && wire::ProofKind_IsValid(static_cast<int>(kind))) {
    application.kind = static_cast<filecoin::Kind>(kind);
  }
  return application;
}

void check_size(const Preview& preview, uint64_t limit, std::string_view setting) {
  if (preview.bytes <= limit) return;
  fail(Fault::kResource, "the request has ", preview.bytes, " bytes, and the limit is ", limit,
       setting);
}

// Stops when the call's deadline passes or its client goes.
class CallWork : public Work {
 public:
  explicit CallWork(const ServerContext& context) : context_(context) {}
  void checkpoint() override {
    if (context_.IsCancelled()) fail(Fault::kCancelled, "the caller has gone");
  }

 private:
  const ServerContext& context_;
};

// Methods take their requests as bytes, so that the fields can be counted before the message is
// built, and moved from afterwards.
class Service : public wire::ProvingEngine::Service {
 public:
  Service(engine::Engine& engine, const Metrics& metrics, const Uploads& uploads,
          uint64_t max_message_bytes)
      : engine_(engine),
        metrics_(metrics),
        uploads_(uploads),
        max_message_bytes_(max_message_bytes) {
    answer_when_admitted("SubmitProof", &Service::submit, engine::Wait::kNever);
    answer_when_admitted("Prove", &Service::prove, engine::Wait::kLimited);
    answer_by_callback("AwaitProof", &Service::await);
    answer_by_callback("CancelProof", &Service::cancel);
    answer_by_callback("GetStatus", &Service::status);
    answer_by_callback("GetMetrics", &Service::metrics);
    answer_on_thread("PreloadSRS", &Service::preload);
    answer_on_thread("EvictSRS", &Service::evict);
  }

 private:
  static int index_of(const char* method) {
    return wire::ProveRequest::descriptor()->file()->service(0)->FindMethodByName(method)->index();
  }

  // Registers as the generated WithRawCallbackMethod_ classes do, but as a stream.
  void register_callback(const char* name, const Call::Begun& begun) {
    const auto begin = [this, begun](grpc::CallbackServerContext* context) {
      return &Call::begin(*context, uploads_, begun);
    };
    MarkMethodStreamed(index_of(name), nullptr);
    MarkMethodRawCallback(
        index_of(name),
        new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(begin));
  }

  template <class Parameter>
  Call::Handler handler_of(void (Service::*method)(Call&, Parameter)) {
    // Decoding empties the buffer, which would otherwise be kept for as long as the call waits.
    return [this, method](Call& call, grpc::ByteBuffer& request) {
      (this->*method)(call, decode<std::remove_cvref_t<Parameter>>(request));
    };
  }

  // For methods that never block, and have small requests.
  template <class Parameter>
  void answer_by_callback(const char* name, void (Service::*method)(Call&, Parameter)) {
    register_callback(name, [handler = handler_of(method)](Call& call, const Preview& preview) {
      check_size(preview, kMaxBytesWithoutJob, " for this method");
      call.read(handler);
    });
  }

  // For methods that bring a job. The request is read once the queue has room for it.
  template <class Request>
  void answer_when_admitted(const char* name, void (Service::*method)(Call&, Request),
                            engine::Wait wait) {
    const auto begun = [this, wait, handler = handler_of(method)](Call& call,
                                                                  const Preview& preview) {
      check_size(preview, max_message_bytes_, " (daemon.max_message_size)");
      engine::Application application =
          application_of(preview, std::is_same_v<Request, wire::ProveRequest>);
      if (preview.compressed) application.bytes = max_message_bytes_;
      application.wait = wait;
      call.read_when_granted(engine_.admit(std::move(application)), handler);
    };
    register_callback(name, begun);
  }

  // For methods that move keys, which takes a while. Registers as WithStreamedUnaryMethod_ does.
  template <class Request, class Response>
  void answer_on_thread(const char* name,
                        Response (Service::*method)(ServerContext&, const Request&)) {
    using Stream = grpc::ServerUnaryStreamer<grpc::ByteBuffer, Response>;
    const auto handle = [this, method](ServerContext* context, Stream* stream) -> grpc::Status {
      try {
        grpc::ByteBuffer bytes;
        if (!stream->Read(&bytes)) fail(Fault::kInput, "the call brought no request");
        stream->WriteLast((this->*method)(*context, decode<Request>(bytes)), {});
        return grpc::Status::OK;
      } catch (...) {
        return status_of_current_exception();
      }
    };
    MarkMethodStreamed(
        index_of(name),
        new grpc::internal::StreamedUnaryHandler<grpc::ByteBuffer, Response>(handle));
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
    engine::Submission submission = take_submission(request);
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
    engine::Submission submission = take_submission(*request.mutable_submit());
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

  void status(Call& call, const wire::GetStatusRequest& /*request*/) {
    call.answer(to_message(engine_.status()));
  }

  void metrics(Call& call, const wire::GetMetricsRequest& /*request*/) {
    wire::GetMetricsResponse response;
    response.set_prometheus_text(metrics_.text(engine_.status()));
    call.answer(response);
  }

  wire::PreloadSrsResponse preload(ServerContext& context, const wire::PreloadSrsRequest& request) {
    const Clock::time_point start = Clock::now();
    CallWork work(context);
    wire::PreloadSrsResponse response;
    response.set_already_loaded(
        engine_.preload(filecoin::CircuitId::parse(request.circuit_id()), work));
    response.set_load_time_ms(whole_ms(Clock::now() - start));
    return response;
  }

  wire::EvictSrsResponse evict(ServerContext& /*context*/, const wire::EvictSrsRequest& request) {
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

  engine::Engine& engine_;
  const Metrics& metrics_;
  const Uploads& uploads_;
  const uint64_t max_message_bytes_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_service(engine::Engine& engine, const Metrics& metrics,
                                            const Uploads& uploads, uint64_t max_message_bytes) {
  return std::make_shared<Service>(engine, metrics, uploads, max_message_bytes);
}

}  // namespace filprove::frontends
