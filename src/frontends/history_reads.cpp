#include "frontends/history_reads.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace filprove::frontends {

void read_history(const FrontendContext& context, telemetry::Question question,
                  std::function<void(std::future<std::string>)> done) {
  constexpr int kMaxReaders = 8;
  constexpr int64_t kMaxJobs = 1000;
  static std::atomic<int> readers = 0;
  if (context.recorder == nullptr)
    fail(Fault::kInput, "the history is turned off by history.enabled");
  std::string& limit = question.parameters["limit"];
  if (whole_number<int64_t>(limit) > kMaxJobs) limit = std::to_string(kMaxJobs);

  const int count = ++readers;
  std::shared_ptr<void> slot(nullptr, [](void* /*unused*/) { --readers; });
  if (count > kMaxReaders) fail(Fault::kResource, "the history is busy");
  std::packaged_task<std::string()> read([question = std::move(question),
                                          folder = context.state_folder] {
    return answer(question, folder).dump(-1, ' ', false, telemetry::Json::error_handler_t::replace);
  });
  std::thread([read = std::move(read), done = std::move(done), slot = std::move(slot)]() mutable {
    read();
    slot.reset();
    done(read.get_future());
  }).detach();
}

std::string read_history(const FrontendContext& context, telemetry::Question question, Work& work) {
  const auto ended = std::make_shared<std::promise<std::future<std::string>>>();
  auto answer = ended->get_future();
  read_history(context, std::move(question),
               [ended](std::future<std::string> text) { ended->set_value(std::move(text)); });
  while (answer.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
    work.checkpoint();
  }
  return answer.get().get();
}

}  // namespace filprove::frontends
