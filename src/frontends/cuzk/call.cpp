#include "frontends/cuzk/call.h"

#include <grpcpp/impl/proto_utils.h>

#include <charconv>
#include <utility>

#include "base/cause.h"
#include "base/text.h"
#include "frontends/cuzk/wire_error.h"

namespace filprove::frontends {
namespace {

using engine::Ending;
using grpc::StatusCode;

// A client gives up by its own clock, which runs ahead of our copy of the deadline by the time that
// the call took to get here.
constexpr std::chrono::milliseconds kDeadlineSlack{250};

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

grpc::Status status_of(StatusCode code, std::string_view reason) {
  // A reason travels in a header, and clients refuse headers past 8 KiB.
  constexpr size_t kLongestReason = 800;
  return {code, printable(reason.substr(0, kLongestReason))};
}

std::shared_ptr<Upload> upload_of(const grpc::CallbackServerContext& context,
                                  const Uploads& uploads) {
  // The relay's header comes after any of that name that the client sent.
  const auto [first, end] =
      context.client_metadata().equal_range({kUploadHeader.data(), kUploadHeader.size()});
  uint64_t number = 0;
  if (first != end) {
    std::from_chars(std::prev(end)->second.begin(), std::prev(end)->second.end(), number);
  }
  return uploads.find(number);
}

}  // namespace

grpc::Status status_of_current_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return status_of(refusal.code, refusal.reason);
  } catch (const Error& error) {
    return status_of(code_of(error.fault()), error.what());
  } catch (const std::exception& error) {
    return status_of(StatusCode::INTERNAL, error.what());
  }
}

grpc::Status encode(const google::protobuf::MessageLite& message, grpc::ByteBuffer& bytes) {
  bool owns_buffer = false;
  return grpc::SerializationTraits<google::protobuf::MessageLite>::Serialize(message, &bytes,
                                                                             &owns_buffer);
}

Call& Call::begin(grpc::CallbackServerContext& context, const Uploads& uploads, Begun begun) {
  const std::shared_ptr<Call> call(new Call(context));
  call->self_ = call;
  call->upload_ = upload_of(context, uploads);
  if (!call->upload_) {
    call->refuse(grpc::Status::CANCELLED);  // the client has reset the call already
    return *call;
  }
  const std::weak_ptr<Call> weak = call;
  const auto on_begun = [weak, begun = std::move(begun)](const Preview& preview) {
    if (const auto self = weak.lock()) self->refuse_on_error([&] { begun(*self, preview); });
  };
  const auto on_stalled = [weak] {
    const auto self = weak.lock();
    if (!self) return;
    const Error error(Fault::kMachine, "the request stopped arriving, and others need its room");
    self->take_admission().give_up(Ending::kRefused, error);
    self->refuse(error);
  };
  call->upload_->follow({on_begun, on_stalled});
  return *call;
}

void Call::refuse_on_error(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    refuse(error);
  } catch (...) {
    refuse(status_of_current_exception());
  }
}

void Call::read(Handler handler) {
  // Under the lock, since gRPC may free the stream once the call is finished.
  const std::scoped_lock lock(mutex_);
  if (finished_) return;
  handler_ = std::move(handler);
  upload_->allow();
  StartRead(&request_);
}

void Call::read_when_granted(const engine::Admission& admission, Handler handler) {
  {
    const std::scoped_lock lock(mutex_);
    if (finished_) return;
    admission_ = admission;
  }
  admission.when_decided(
      [weak = weak_from_this(), handler = std::move(handler)](const std::optional<Error>& refusal) {
        const auto self = weak.lock();
        if (self && refusal) self->refuse(*refusal);
        if (self && !refusal) self->read(handler);
      });
}

engine::Admission Call::take_admission() {
  const std::scoped_lock lock(mutex_);
  return std::move(admission_);
}

void Call::OnReadDone(bool ok) {
  if (ok) {
    refuse_on_error([&] { handler_(*this, request_); });
    return;
  }
  refuse(status_of(StatusCode::INVALID_ARGUMENT, "the call brought no whole request"));
}

bool Call::is_finished() {
  const std::scoped_lock lock(mutex_);
  return finished_;
}

std::optional<Clock::time_point> Call::deadline() const {
  const auto left = deadline_ - std::chrono::system_clock::now();
  if (left > std::chrono::years(1)) return std::nullopt;
  return Clock::now() + left;
}

bool Call::claim_finish() {
  const std::scoped_lock lock(mutex_);
  return !std::exchange(finished_, true);
}

void Call::answer(const google::protobuf::MessageLite& message) {
  if (!claim_finish()) return;
  const grpc::Status status = encode(message, response_);
  if (status.ok()) {
    StartWriteAndFinish(&response_, {}, status);
  } else {
    Finish(status);
  }
}

void Call::refuse(grpc::Status status) {
  if (claim_finish()) Finish(std::move(status));
}

void Call::refuse(const Error& error) {
  if (!claim_finish()) return;
  context_.AddTrailingMetadata(std::string(kCauseTrailer), std::string(cause_name(error.cause())));
  Finish(status_of(code_of(error.fault()), error.what()));
}

void Call::answer_after(uint64_t milliseconds,
                        std::shared_ptr<const google::protobuf::MessageLite> message) {
  constexpr uint64_t kNoOverflow = uint64_t{1} << 40;  // 35 years
  const std::chrono::milliseconds wait(std::min(milliseconds, kNoOverflow));
  alarm_.emplace().Set(std::chrono::system_clock::now() + wait,
                       [weak = std::weak_ptr(self_), message = std::move(message)](bool due) {
                         if (const auto call = due ? weak.lock() : nullptr) call->answer(*message);
                       });
}

void Call::own(engine::Ticket ticket) {
  std::unique_lock lock(mutex_);
  owned_ = std::move(ticket);
  const bool has_gone = finished_;
  lock.unlock();
  if (has_gone) stop_work();
}

void Call::stop_work() {
  std::unique_lock lock(mutex_);
  const std::optional<engine::Ticket> job = owned_;
  engine::Admission admission = std::move(admission_);
  lock.unlock();
  if (std::chrono::system_clock::now() + kDeadlineSlack >= deadline_) {
    const Error error(Fault::kCancelled, Cause::kDeadline, "the caller's deadline passed");
    if (job) job->time_out(error.what());
    admission.give_up(Ending::kTimedOut, error);
  } else {
    const Error error(Fault::kCancelled, "the caller has gone");
    if (job) job->cancel(error.what());
    admission.give_up(Ending::kCancelled, error);
  }
}

void Call::OnCancel() {
  refuse(grpc::Status::CANCELLED);
  stop_work();
}

void Call::OnDone() {
  subscription_.reset();
  take_admission();
  const std::shared_ptr<Call> last = std::move(self_);
}

}  // namespace filprove::frontends
