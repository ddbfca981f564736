// One unary gRPC call that is served by callbacks, so that it holds no thread while it waits. To
// gRPC it is a stream, because only then does the service decide when the request is read.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/alarm.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <memory>
#include <mutex>
#include <optional>

#include "engine/engine.h"
#include "frontends/cuzk/uploads.h"

namespace filprove::frontends {

// Thrown for an answer whose status code does not follow from a Fault.
struct Refusal {
  grpc::StatusCode code;
  std::string reason;
};

// Inside a catch block: the status for a Refusal, an Error or any other std::exception.
grpc::Status status_of_current_exception();

grpc::Status encode(const google::protobuf::MessageLite& message, grpc::ByteBuffer& bytes);

// The first of answer(), refuse() and the client's departure ends the call. Methods may come from
// any thread. What a Begun or a Handler throws becomes the call's status.
class Call : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
             public std::enable_shared_from_this<Call> {
 public:
  using Begun = std::function<void(Call&, const Preview&)>;
  using Handler = std::function<void(Call&, grpc::ByteBuffer& request)>;

  // `begun` runs when the request's first bytes have come. The call lives until gRPC is done with
  // it.
  static Call& begin(grpc::CallbackServerContext& context, const Uploads& uploads, Begun begun);

  // One of these two, once.
  void read(Handler handler);
  void read_when_granted(const engine::Admission& admission, Handler handler);

  void answer(const google::protobuf::MessageLite& message);
  void refuse(grpc::Status status);
  void refuse(const Error& error);
  void refuse_on_error(const std::function<void()>& step);
  [[nodiscard]] bool is_finished();

  // The client's IP address, or "local" on a Unix socket.
  [[nodiscard]] const std::string& peer() const { return upload_->peer(); }
  [[nodiscard]] std::optional<Clock::time_point> deadline() const;

  // The rest is for the handler.
  engine::Admission take_admission();
  void when_ended(const engine::Ticket& ticket,
                  std::function<void(const engine::Outcome&)> callback) {
    subscription_ = ticket.when_ended(std::move(callback));
  }
  void answer_after(uint64_t milliseconds,
                    std::shared_ptr<const google::protobuf::MessageLite> message);
  // The job stops when the client goes or its deadline passes.
  void own(engine::Ticket ticket);

 private:
  explicit Call(grpc::CallbackServerContext& context)
      : context_(context), deadline_(context.deadline()) {}

  // Whether this is the one that may finish the call.
  bool claim_finish();
  void stop_work();

  void OnReadDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  grpc::CallbackServerContext& context_;  // until the call is finished
  const std::chrono::system_clock::time_point deadline_;
  std::shared_ptr<Call> self_;  // shared, because callbacks may come after OnDone
  std::shared_ptr<Upload> upload_;
  Handler handler_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::optional<grpc::Alarm> alarm_;
  engine::Subscription subscription_;

  std::mutex mutex_;
  bool finished_ = false;
  engine::Admission admission_;
  std::optional<engine::Ticket> owned_;
};

}  // namespace filprove::frontends
