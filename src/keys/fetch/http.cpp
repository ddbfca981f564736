#include "keys/fetch/http.h"

#include <curl/curl.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <new>

#include "base/environment.h"

namespace filprove::keys {
namespace {

using enum GatewayError::Retry;

constexpr long kSlowestBytesPerSecond = 1024;

// The path that is built into libcurl is the toolchain's, which an installed copy does not have.
std::string certificate_bundle() {
  if (const auto named = path_in_environment("SSL_CERT_FILE"); !named.empty()) return named;
  constexpr std::array kBundles = {
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
      "/etc/ssl/ca-bundle.pem"};                            // SUSE
  for (const char* bundle : kBundles) {
    if (access(bundle, R_OK) == 0) return bundle;
  }
  return kBundles.front();
}

// The first connection calls this, before there are threads that could read the environment.
CURLcode start_curl() {
  // Go's programs take this variable in either case, and libcurl only in lower case.
  if (const char* proxy = std::getenv("HTTP_PROXY")) setenv("http_proxy", proxy, /*replace=*/0);
  return curl_global_init(CURL_GLOBAL_DEFAULT);
}

std::string_view header(CURL* curl, const char* name) {
  curl_header* found = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

// Zero if there is none.
uint64_t number_after(char mark, std::string_view text) {
  uint64_t number = 0;
  if (const size_t at = text.find(mark); at != std::string_view::npos) {
    std::from_chars(text.begin() + at + 1, text.end(), number);
  }
  return number;
}

[[noreturn]] void fail_transfer(CURLcode code, const char* detail) {
  const std::string cause = *detail != '\0' ? detail : curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    throw GatewayError(kIsUseless, concat(cause, " (the trusted certificates are ",
                                          certificate_bundle(), "; SSL_CERT_FILE names others)"));
  }
  const bool is_lasting = code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_TOO_MANY_REDIRECTS;
  throw GatewayError(is_lasting ? kIsUseless : kMayHelp, cause);
}

// What libcurl's callbacks share with their caller. No exception may pass through libcurl.
struct Transfer {
  template <class Step>
  bool goes_on(const Step& step) {
    try {
      ended_early = ended_early || !step();
    } catch (...) {
      error = std::current_exception();
    }
    return !ended_early && !error;
  }

  static size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const std::span body(reinterpret_cast<const uint8_t*>(bytes), count);
    return transfer.goes_on([&] { return transfer.receive(body); }) ? count : CURL_WRITEFUNC_ERROR;
  }

  // Called at least once a second.
  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& transfer = *static_cast<Transfer*>(self);
    const auto check = [&] {
      transfer.work.checkpoint();
      return true;
    };
    return transfer.goes_on(check) ? 0 : 1;
  }

  const std::function<bool(std::span<const uint8_t>)>& receive;
  Work& work;
  bool ended_early = false;
  std::exception_ptr error;
};

}  // namespace

Gateway Gateway::parse(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) -> std::string {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return value != nullptr ? value : "";
  };
  const std::string whole = text.ends_with('/') ? text : text + '/';
  if (curl_url_set(url.get(), CURLUPART_URL, whole.c_str(), 0) != CURLUE_OK ||
      (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") ||
      !part(CURLUPART_QUERY).empty() || !part(CURLUPART_FRAGMENT).empty()) {
    // The text may hold a password.
    fail(Fault::kUsage, "a gateway is an http:// or https:// URL to which a CID can be appended, ",
         "such as http://10.0.0.5/ipfs/");
  }
  curl_url_set(url.get(), CURLUPART_USER, nullptr, 0);
  curl_url_set(url.get(), CURLUPART_PASSWORD, nullptr, 0);
  return {whole, part(CURLUPART_URL)};
}

Connection::Connection(const std::string& url, std::chrono::seconds patience, Work& work)
    : curl_(nullptr, curl_easy_cleanup), work_(work) {
  [[maybe_unused]] static const CURLcode started = start_curl();
  curl_.reset(curl_easy_init());
  CURL* const curl = curl_.get();
  if (curl == nullptr) throw std::bad_alloc();
  const long seconds = patience.count();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "filprove");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
  const std::string bundle = certificate_bundle();
  const std::string folder = path_in_environment("SSL_CERT_DIR");
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) {
    curl_easy_setopt(curl, option, bundle.c_str());
  }
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) {
    curl_easy_setopt(curl, option, folder.empty() ? nullptr : folder.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, kSlowestBytesPerSecond);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

void Connection::transfer(const std::string& range, const Receiver& receive) {
  CURL* const curl = curl_.get();
  Transfer state{receive, work_};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_RANGE, range.empty() ? nullptr : range.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &state);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &state);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (state.error) std::rethrow_exception(state.error);
  if (code != CURLE_OK && !state.ended_early) fail_transfer(code, detail.data());
}

Connection::Reply Connection::reply() const {
  CURL* const curl = curl_.get();
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200 && status != 206) {
    const bool is_passing = status >= 500 || status == 408 || status == 429;
    throw GatewayError(is_passing ? kMayHelp : kIsUseless, concat("HTTP status ", status));
  }
  if (header(curl, "Content-Type").starts_with("text/html")) {
    throw GatewayError(kMayHelp, "it sent a web page instead of the file");
  }
  Reply reply{.file = {.serves_ranges = status == 206}};
  if (reply.file.serves_ranges) {
    // "bytes FIRST-LAST/LENGTH"
    const std::string_view range = header(curl, "Content-Range");
    reply.first = number_after(' ', range);
    reply.file.length = number_after('/', range);
  } else {
    curl_off_t length = 0;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    reply.file.length = std::max<curl_off_t>(length, 0);
  }
  // Some sixteen times the largest key.
  constexpr uint64_t kMaxBytes = uint64_t{1} << 40;
  if (reply.file.length == 0 || reply.file.length > kMaxBytes) {
    throw GatewayError(kIsUseless, "it states no length that a key could have");
  }
  return reply;
}

RemoteFile Connection::probe() {
  transfer("0-0", [](std::span<const uint8_t> /*bytes*/) { return false; });
  return reply().file;
}

void Connection::read(const RemoteFile& file, uint64_t first, uint64_t end, const Sink& sink) {
  const bool wants_all = first == 0 && end == file.length;
  uint64_t offset = first;
  const auto check_reply = [&] {
    const Reply got = reply();
    if (got.file.length != file.length || got.first != first) {
      throw GatewayError(kMayHelp, "it sent other bytes than were asked for");
    }
  };
  transfer(wants_all ? "" : concat(first, '-', end - 1), [&](std::span<const uint8_t> bytes) {
    if (offset == first) check_reply();
    const bool fits = bytes.size() <= end - offset;
    if (!fits) bytes = bytes.first(end - offset);
    sink(offset, bytes);
    offset += bytes.size();
    return fits;
  });
  if (offset == end) return;
  check_reply();
  throw GatewayError(kMayHelp, "it sent fewer bytes than were asked for");
}

}  // namespace filprove::keys
