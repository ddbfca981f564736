#include "server/rpc_service.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/text.h"
#include "cuzk/v1/proving.grpc.pb.h"
#include "server/messages.h"

namespace filprove::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::io::CodedInputStream;
using grpc::ServerContext;
using grpc::StatusCode;

// How soon a call notices that its client has gone. An outcome wakes it at once.
constexpr std::chrono::milliseconds kPoll{25};

// An answer other than OK.
struct Refusal {
  StatusCode code;
  std::string reason;
};

StatusCode code_of(Fault fault) {
  switch (fault) {
    case Fault::kInput:
    case Fault::kUsage:
      return StatusCode::INVALID_ARGUMENT;
    case Fault::kKey:
      return StatusCode::FAILED_PRECONDITION;
    case Fault::kResource:
      return StatusCode::RESOURCE_EXHAUSTED;
    case Fault::kCancelled:
      return StatusCode::CANCELLED;
    default:
      return StatusCode::UNAVAILABLE;
  }
}

// Walks the encoded message without building it: an empty list entry takes two bytes to send and
// forty to hold, so the limit on a message's size does not bound its memory.
void count_fields(CodedInputStream& input, const Descriptor& type, size_t& fields) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  while (const uint32_t tag = input.ReadTag()) {
    if (++fields > kMostFields) {
      fail(Fault::kResource, "the request has more than ", kMostFields, " fields and list entries");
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

class Service : public wire::ProvingEngine::Service {
 public:
  Service(engine::Engine& engine, const Metrics& metrics) : engine_(engine), metrics_(metrics) {
    answer("SubmitProof", &Service::submit);
    answer("AwaitProof", &Service::await);
    answer("Prove", &Service::prove);
    answer("CancelProof", &Service::cancel);
    answer("GetStatus", &Service::status);
    answer("GetMetrics", &Service::metrics);
    answer("PreloadSRS", &Service::preload);
    answer("EvictSRS", &Service::evict);
  }

 private:
  // Registers a method as the generated WithStreamedUnaryMethod_ classes do, but takes its request
  // as bytes. So the fields can be counted first, and moved from afterwards.
  template <class Parameter, class Response>
  void answer(const char* name, Response (Service::*method)(ServerContext&, Parameter)) {
    using Request = std::remove_cvref_t<Parameter>;
    using Stream = grpc::ServerUnaryStreamer<grpc::ByteBuffer, Response>;
    const auto handle = [this, method](ServerContext* context, Stream* stream) -> grpc::Status {
      try {
        grpc::ByteBuffer bytes;
        if (!stream->Read(&bytes)) fail(Fault::kInput, "the call brought no request");
        stream->WriteLast((this->*method)(*context, decode<Request>(bytes)), {});
        return grpc::Status::OK;
      } catch (const Refusal& refusal) {
        return {refusal.code, printable(refusal.reason.substr(0, kLongestReason))};
      } catch (const Error& error) {
        return {code_of(error.fault()),
                printable(std::string_view(error.what()).substr(0, kLongestReason))};
      } catch (const std::exception& error) {
        return {StatusCode::INTERNAL, printable(error.what())};
      }
    };
    MarkMethodStreamed(
        Request::descriptor()->file()->service(0)->FindMethodByName(name)->index(),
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

  wire::SubmitProofResponse submit(ServerContext& /*context*/, wire::SubmitProofRequest request) {
    engine::Submission submission = take_submission(request);
    submission.keep_result = true;
    const engine::Ticket ticket = engine_.submit(std::move(submission));
    wire::SubmitProofResponse response;
    response.set_job_id(ticket.id());
    response.set_queue_position(ticket.position());
    return response;
  }

  wire::AwaitProofResponse await(ServerContext& context, const wire::AwaitProofRequest& request) {
    const engine::Ticket ticket = ticket_of(request.job_id());
    const Clock::time_point start = Clock::now();
    const uint64_t limit_ms = request.timeout_ms() == 0 ? UINT64_MAX : request.timeout_ms();
    for (uint64_t waited = 0; waited < limit_ms; waited = whole_ms(Clock::now() - start)) {
      const std::chrono::milliseconds turn(std::min<uint64_t>(limit_ms - waited, kPoll.count()));
      if (const engine::Outcome* outcome = ticket.wait_for(turn)) return to_message(*outcome);
      CallWork(context).checkpoint();
    }
    wire::AwaitProofResponse response;
    response.set_job_id(ticket.id());
    response.set_status(wire::AwaitProofResponse::TIMEOUT);
    response.set_error_message(concat("the job has not ended after ", limit_ms, " ms; it goes on"));
    return response;
  }

  wire::ProveResponse prove(ServerContext& context, wire::ProveRequest request) {
    if (!request.has_submit()) fail(Fault::kInput, "the request has no `submit`");
    const engine::Ticket ticket = engine_.submit(take_submission(*request.mutable_submit()));
    while (ticket.wait_for(kPoll) == nullptr) {
      if (!context.IsCancelled()) continue;
      const bool late = std::chrono::system_clock::now() + kPoll >= context.deadline();
      const std::string reason = late ? "the caller's deadline passed" : "the caller has gone";
      ticket.cancel(reason);
      fail(Fault::kCancelled, reason);
    }
    wire::ProveResponse response;
    *response.mutable_result() = to_message(ticket.wait());
    return response;
  }

  wire::CancelProofResponse cancel(ServerContext& /*context*/,
                                   const wire::CancelProofRequest& request) {
    const std::optional<engine::Ticket> ticket = engine_.find(request.job_id());
    wire::CancelProofResponse response;
    response.set_was_running(ticket && ticket->cancel());
    return response;
  }

  wire::GetStatusResponse status(ServerContext& /*context*/,
                                 const wire::GetStatusRequest& /*request*/) {
    return to_message(engine_.status());
  }

  wire::GetMetricsResponse metrics(ServerContext& /*context*/,
                                   const wire::GetMetricsRequest& /*none*/) {
    wire::GetMetricsResponse response;
    response.set_prometheus_text(metrics_.text(engine_.status()));
    return response;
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

  // A reason travels in a header, and clients refuse headers past 8 KiB.
  static constexpr size_t kLongestReason = 800;

  engine::Engine& engine_;
  const Metrics& metrics_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_service(engine::Engine& engine, const Metrics& metrics) {
  return std::make_shared<Service>(engine, metrics);
}

}  // namespace filprove::server
