#include "frontends/lotus/storage.h"

#include <algorithm>

#include "base/text.h"
#include "frontends/address.h"

namespace filprove::frontends::lotus {
namespace {

constexpr std::chrono::seconds kTimeToList{60};
// StorageList names every sector, in about 60 bytes.
constexpr size_t kMaxListBytes = 256 * kMiB;

bool means_this_host(std::string_view host) {
  return host.starts_with("127.") || host == "localhost" || host == "::1" || host == "0.0.0.0" ||
         host == "::";
}

// Empty unless the URL names the loopback address, and the miner is elsewhere.
std::string on_miners_host(std::string url, const ApiInfo& miner) {
  const std::string_view authority = authority_of(url);
  try {
    Address address = Address::parse(authority);
    if (!means_this_host(address.host) || address.host == miner.host) return "";
    address.host = miner.host;
    return url.replace(authority.data() - url.data(), authority.size(), address.text());
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

std::string_view authority_of(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) {
    url.remove_prefix(scheme + 3);
  }
  return url.substr(0, url.find('/'));
}

std::vector<std::string> urls_from_here(const std::vector<std::string>& urls,
                                        const ApiInfo& miner) {
  std::vector<std::string> reachable;
  for (const std::string& url : urls) {
    if (std::string moved = on_miners_host(url, miner); !moved.empty()) {
      reachable.push_back(std::move(moved));
    }
    reachable.push_back(url);
  }
  return reachable;
}

void probe_storage(Transfers& transfers, const std::string& url, Clock::duration limit,
                   std::function<void(bool)> then) {
  // Lotus refuses a request without a body as soon as it has checked the token.
  transfers.post(url + kVanillaRoute, "", limit, 4 * kKiB,
                 [then = std::move(then)](const Answer& answer) { then(answer.is_verdict()); });
}

std::vector<StoragePath> list_storage(MinerClient& client) {
  std::vector<StoragePath> paths;
  for (const std::string& id :
       read_paths_in_use(client.call("StorageList", "[]", kTimeToList, kMaxListBytes))) {
    const JsonText answer = client.call("StorageInfo", json_join({json_string(id)}));
    const JsonObject info = answer.object();
    if (info["CanSeal"].flag() && !info["CanStore"].flag()) continue;
    paths.push_back({id, read_urls(info["URLs"])});
  }
  return paths;
}

StorageSurvey survey_storage(MinerClient& client, const std::vector<StoragePath>& paths) {
  std::map<std::string, bool> answers;
  for (const StoragePath& path : paths) {
    for (const std::string& url : urls_from_here(path.urls, client.miner())) answers[url];
  }
  for (auto& entry : answers) {
    probe_storage(client.transfers(), entry.first, kTimeToProbe,
                  [&entry](bool yes) { entry.second = yes; });
  }
  client.transfers().run();
  StorageSurvey survey;
  for (const StoragePath& path : paths) {
    if (std::ranges::any_of(urls_from_here(path.urls, client.miner()),
                            [&](const std::string& url) { return answers[url]; })) {
      ++survey.paths_answering;
      continue;
    }
    for (const std::string& url : path.urls) survey.silent.insert(client.transfers().quote(url));
  }
  return survey;
}

std::string StorageSurvey::problem() const {
  if (paths_answering > 0 || silent.empty()) return "";
  return concat("none of the miner's storage answers from this host, as at ", *silent.begin(),
                "; the miner's API.RemoteListenAddress and its workers' --listen set these URLs");
}

}  // namespace filprove::frontends::lotus
