#include "frontends/lotus/transfers.h"

#include <curl/curl.h>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/text.h"

namespace filprove::frontends::lotus {
namespace {

constexpr size_t kMaxQuotedBytes = 400;
constexpr long kConnectSeconds = 10;
constexpr int kPollMilliseconds = 1000;

}  // namespace

struct Transfers::Transfer {
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) noexcept {
    auto& transfer = *static_cast<Transfer*>(self);
    if (transfer.body.size() + count > transfer.max_bytes) return CURL_WRITEFUNC_ERROR;
    transfer.body.append(bytes, count);
    return count;
  }

  std::string url;
  size_t max_bytes = 0;
  Callback then;
  std::string body;
  std::shared_ptr<void> curl{curl_easy_init(), curl_easy_cleanup};
};

Transfers::Transfers(std::string token, std::stop_token stop)
    : token_(std::move(token)),
      stop_(std::move(stop)),
      multi_(curl_multi_init(), curl_multi_cleanup) {
  curl_slist* headers = curl_slist_append(nullptr, "Content-Type: application/json");
  headers = curl_slist_append(headers, ("Authorization: Bearer " + token_).c_str());
  headers_.reset(headers, curl_slist_free_all);
  if (!multi_ || !headers_) fail(Fault::kResource, "the host is out of memory or descriptors");
}

Transfers::~Transfers() { abandon(); }

void Transfers::post(const std::string& url, std::string_view body, Clock::duration limit,
                     size_t max_bytes, Callback then) {
  auto transfer = std::make_unique<Transfer>(url, max_bytes, std::move(then));
  CURL* const curl = transfer->curl.get();
  if (curl == nullptr) fail(Fault::kResource, "the host is out of memory");
  // To libcurl, 0 is no limit.
  const long milliseconds = std::max<long>(1, limit / std::chrono::milliseconds(1));
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
  curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, std::string(body).c_str());
  // The token goes to the host that was named and to no other: no proxy, and no redirect.
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, milliseconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer.get());
  open_[curl] = std::move(transfer);
  curl_multi_add_handle(multi_.get(), curl);
}

void Transfers::run() {
  CURLM* const multi = multi_.get();
  const std::stop_callback wakes(stop_, [multi] { curl_multi_wakeup(multi); });
  while (!open_.empty()) {
    if (stop_.stop_requested()) fail(Fault::kCancelled, Cause::kStopping, "the call was cancelled");
    int count = 0;
    if (const CURLMcode code = curl_multi_perform(multi, &count); code != CURLM_OK) {
      fail(Fault::kMachine, "libcurl failed: ", curl_multi_strerror(code));
    }
    const CURLMsg* const done = curl_multi_info_read(multi, &count);
    if (done == nullptr) {
      curl_multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr);
      continue;
    }
    const std::unique_ptr<Transfer> transfer = std::move(open_.extract(done->easy_handle).mapped());
    Answer answer = answer_of(*transfer, done->data.result);
    curl_multi_remove_handle(multi, transfer->curl.get());
    transfer->then(std::move(answer));
  }
}

Answer Transfers::answer_of(Transfer& transfer, int code) const {
  Answer answer{.body = std::move(transfer.body),
                .is_timeout = code == CURLE_OPERATION_TIMEDOUT,
                .is_too_long = code == CURLE_WRITE_ERROR};
  const std::string url = quote(transfer.url);
  if (code != CURLE_OK && !answer.is_too_long) {
    answer.problem =
        concat("no answer from ", url, ": ", curl_easy_strerror(static_cast<CURLcode>(code)));
    return answer;
  }
  curl_easy_getinfo(transfer.curl.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  if (answer.is_too_long) {
    answer.problem = concat(url, " sent more than the limit of ", format_size(transfer.max_bytes));
  } else if (answer.status != 200) {
    answer.problem = concat(url, " answered with status ", answer.status);
  }
  return answer;
}

void Transfers::abandon() {
  for (const auto& [curl, transfer] : open_) curl_multi_remove_handle(multi_.get(), curl);
  open_.clear();
}

std::string Transfers::quote(std::string text, std::string_view secret) const {
  constexpr std::string_view kHidden = "(hidden)";
  for (const std::string_view token : {std::string_view(token_), secret}) {
    if (token.empty()) continue;
    for (size_t at = text.find(token); at < kMaxQuotedBytes;
         at = text.find(token, at + kHidden.size())) {
      text.replace(at, token.size(), kHidden);
    }
  }
  return printable(text.substr(0, kMaxQuotedBytes));
}

}  // namespace filprove::frontends::lotus
