#include "frontends/lotus/miner.h"

#include <curl/curl.h>

#include "base/bytes.h"
#include "base/text.h"

namespace filprove::frontends::lotus {
namespace {

constexpr size_t kMaxAnswerBytes = kMiB;
constexpr size_t kMaxQuotedBytes = 400;
constexpr long kConnectSeconds = 10;

// What libcurl's callbacks share with their caller.
struct Transfer {
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) noexcept {
    auto& transfer = *static_cast<Transfer*>(self);
    if (transfer.body.size() + count > transfer.most_bytes) return CURL_WRITEFUNC_ERROR;
    transfer.body.append(bytes, count);
    return count;
  }
  // Called at least once a second.
  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Transfer*>(self)->stop.stop_requested() ? 1 : 0;
  }

  std::string& body;
  size_t most_bytes;
  const std::stop_token& stop;
};

}  // namespace

MinerClient::MinerClient(const ApiInfo& miner, std::stop_token stop)
    : miner_(miner), stop_(std::move(stop)), curl_(curl_easy_init(), curl_easy_cleanup) {
  curl_slist* headers = curl_slist_append(nullptr, "Content-Type: application/json");
  headers = curl_slist_append(headers, ("Authorization: Bearer " + miner.token).c_str());
  headers_.reset(headers, curl_slist_free_all);
  CURL* const curl = curl_.get();
  if (curl == nullptr || headers == nullptr) fail(Fault::kResource, "the host is out of memory");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  // The token goes to the host that was named and to no other: no proxy, and no redirect.
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

long MinerClient::exchange(const std::string& url, std::string_view body, Duration limit,
                           size_t most_bytes) {
  CURL* const curl = curl_.get();
  answer_.clear();
  Transfer transfer{answer_, most_bytes, stop_};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());  // NOLINT(*-stringview-data-usage)
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(limit.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_ABORTED_BY_CALLBACK) fail(Fault::kCancelled, "the call was cancelled");
  if (code == CURLE_WRITE_ERROR) {
    fail(Fault::kInput, quote(url), " sent more than the limit of ", format_size(most_bytes));
  }
  if (code != CURLE_OK) {
    throw Unreachable(concat("no answer from ", quote(url), ": ", curl_easy_strerror(code)),
                      code == CURLE_OPERATION_TIMEDOUT);
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

JsonText MinerClient::call(std::string_view method, std::string_view params, Duration limit,
                           std::string_view secret) {
  const std::string request = concat(R"({"jsonrpc":"2.0","id":1,"method":"Filecoin.)", method,
                                     R"(","params":)", params, '}');
  const long status = exchange(miner_.url, request, limit, kMaxAnswerBytes);
  if (status == 401) fail(Fault::kUsage, "the miner does not accept the token of its API info");
  if (status != 200 && status != 400 && status != 500) {
    throw Unreachable(concat(miner_.url, " answered with status ", status), false);
  }
  const JsonObject answer = JsonText::of(answer_, concat("the answer to ", method)).object();
  if (const std::optional<JsonText> error = answer.find("error"); error && !error->is_null()) {
    fail(Fault::kMachine, "the miner refused ", method, ": ",
         quote(error->object()["message"].string(), secret));
  }
  // go-jsonrpc leaves out a result that is null.
  return answer.find("result").value_or(JsonText::null());
}

std::string MinerClient::post(const std::string& url, std::string_view body, Duration limit,
                              size_t most_bytes) {
  const long status = exchange(url, body, limit, most_bytes);
  if (status != 200) {
    fail(Fault::kMachine, quote(url), " answered with status ", status, ": ", quote(answer_));
  }
  return answer_;
}

std::string MinerClient::local_host() const {
  const char* host = nullptr;
  curl_easy_getinfo(curl_.get(), CURLINFO_LOCAL_IP, &host);
  return host == nullptr ? "" : host;
}

std::string MinerClient::quote(std::string text, std::string_view secret) const {
  constexpr std::string_view kHidden = "(hidden)";
  for (const std::string_view token : {std::string_view(miner_.token), secret}) {
    if (token.empty()) continue;
    for (size_t at = text.find(token); at < kMaxQuotedBytes;
         at = text.find(token, at + kHidden.size())) {
      text.replace(at, token.size(), kHidden);
    }
  }
  return printable(text.substr(0, kMaxQuotedBytes));
}

}  // namespace filprove::frontends::lotus
