#include "frontends/lotus/miner.h"

#include "base/text.h"

namespace filprove::frontends::lotus {
namespace {

// The major and minor version, 1.5, are the upper two of three bytes.
constexpr uint64_t kMinerApi = 0x010500;

std::string request_of(std::string_view method, std::string_view params) {
  return concat(R"({"jsonrpc":"2.0","id":1,"method":"Filecoin.)", method, R"(","params":)", params,
                '}');
}

}  // namespace

JsonText MinerClient::call(std::string_view method, std::string_view params, Clock::duration limit,
                           size_t max_bytes, std::string_view secret) {
  transfers_.post(miner_.url, request_of(method, params), limit, max_bytes,
                  [this](Answer answer) { answer_ = std::move(answer); });
  transfers_.run();
  return result_of(method, answer_, secret);
}

void MinerClient::begin_call(std::string_view method, std::string_view params,
                             Clock::duration limit,
                             std::function<void(const std::function<JsonText()>&)> then) {
  transfers_.post(miner_.url, request_of(method, params), limit, kMaxAnswerBytes,
                  [this, name = std::string(method), then = std::move(then)](Answer answer) {
                    then([&] { return result_of(name, answer, {}); });
                  });
}

JsonText MinerClient::result_of(std::string_view method, Answer& answer,
                                std::string_view secret) const {
  if (answer.status == 401) {
    fail(Fault::kUsage, "the miner does not accept the token of its API info");
  }
  if (!answer.is_verdict()) throw Unreachable(answer.problem);
  if (answer.is_too_long) fail(Fault::kInput, answer.problem);
  const JsonObject fields = JsonText::of(answer.body, concat("the answer to ", method)).object();
  if (const std::optional<JsonText> error = fields.find("error"); error && !error->is_null()) {
    fail(Fault::kMachine, "the miner refused ", method, ": ",
         transfers_.quote(error->object()["message"].string(), secret));
  }
  // go-jsonrpc leaves out a result that is null.
  return fields.find("result").value_or(JsonText::null());
}

MinerIdentity MinerClient::identify() {
  const uint64_t api = call("Version").object()["APIVersion"].integer();
  if (api >> 8 != kMinerApi >> 8) {
    fail(Fault::kUsage, miner_.url, " has API ", api >> 16, '.', (api >> 8) & 0xff,
         ", and this worker knows only lotus-miner's 1.5");
  }
  const JsonText actor = call("ActorAddress");
  const std::string address = actor.string();
  // The network's letter and a 0 come before the number.
  const auto id = address.find('0') == 1 ? whole_number<uint64_t>(address.substr(2)) : std::nullopt;
  if (!id) actor.reject("is not an address such as f01000");
  return {*id, call("ActorSectorSize", json_join({json_string(address)})).integer()};
}

void MinerClient::require_admin(std::string_view token) {
  const JsonText rights =
      call("AuthVerify", json_join({json_string(token)}), kTimeToAnswer, kMaxAnswerBytes, token);
  for (const JsonText& right : rights.list(JsonObject::kMaxMembers)) {
    if (right.string() == "admin") return;
  }
  fail(Fault::kInput, "the token lacks the admin permission");
}

}  // namespace filprove::frontends::lotus
