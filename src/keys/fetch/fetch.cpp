#include "keys/fetch/fetch.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdlib>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "base/pause.h"
#include "filecoin/circuit_id.h"
#include "groth16/proving_key.h"
#include "keys/fetch/download.h"
#include "keys/fetch/fetch_lock.h"
#include "keys/listing.h"

namespace filprove::keys {
namespace {

namespace fs = std::filesystem;
using enum GatewayError::Retry;

std::vector<Gateway> choose_gateways(std::vector<std::string> urls) {
  const char* const named = std::getenv("IPFS_GATEWAY");
  if (urls.empty() && named != nullptr && *named != '\0') urls = {named};
  if (urls.empty()) {
    urls = {"https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/ipfs/",
            "https://proofs.filecoin.io/ipfs/"};
  }
  std::vector<Gateway> gateways;
  for (const std::string& url : urls) gateways.push_back(Gateway::parse(url));
  return gateways;
}

struct Wanted {
  explicit Wanted(const ManifestEntry& listed, const fs::path& folder)
      : entry(listed), path(folder / listed.name), title(listed.name) {
    for (const filecoin::CircuitId id : filecoin::all_circuits()) {
      const filecoin::OfficialKey key = filecoin::official_key(id);
      if (entry.name != key.params_name && entry.name != key.vk_name) continue;
      title = concat(id.name(), ' ', path.extension().string());
      official_digest = entry.name == key.vk_name ? key.vk_digest : key.params_digest;
    }
  }

  ManifestEntry entry;
  fs::path path;
  std::string title;
  std::string_view official_digest;
  uint64_t length = 0;  // as a gateway stated it
};

// Gives the progress of a digest the name of its file.
class DigestWork final : public Work {
 public:
  DigestWork(const Wanted& file, Work& outer) : task_("checking " + file.title), outer_(outer) {}
  void checkpoint() override { outer_.checkpoint(); }
  void progress(std::string_view /*task*/, uint64_t done, uint64_t total) override {
    outer_.progress(task_, done, total);
  }

 private:
  std::string task_;
  Work& outer_;
};

class Fetcher {
 public:
  Fetcher(const FetchSettings& settings, fs::path folder, Work& work)
      : settings_(settings),
        gateways_(choose_gateways(settings.gateways)),
        folder_(std::move(folder)),
        work_(work) {}

  bool is_present(const Wanted& file) {
    if (!fs::exists(file.path)) return false;
    const std::string digest = digest_of(file, file.path);
    if (digest == file.entry.digest) return true;
    if (digest == file.official_digest) {
      fail(Fault::kUsage, file.path.string(), " is the official file, and will not be replaced by ",
           "this manifest's; fetch into another folder");
    }
    log_warn("a file has the wrong digest, and will be replaced once a good copy has arrived",
             {{"file", file.title}});
    return false;
  }

  void find_length(Wanted& file) {
    with_gateways(file, [&](const std::string& url) { file.length = probe(url).length; });
  }

  void require_space(uint64_t bytes) const {
    const fs::space_info space = fs::space(folder_);
    // Some network file systems state no capacity.
    if (space.capacity == 0 || bytes <= space.available) return;
    fail(Fault::kMachine, "the keys need ", format_size(bytes), " more, but ", folder_.string(),
         " has only ", format_size(space.available), " free");
  }

  // Returns the gateway that finished it.
  std::string fetch(const Wanted& file) {
    with_gateways(file, [&](const std::string& url) {
      while (!fetch_from(url, file)) work_.checkpoint();
    });
    return gateways_.front().shown;
  }

 private:
  std::string digest_of(const Wanted& file, const fs::path& path) {
    DigestWork work(file, work_);
    return groth16::key_digest(InputFile(path, Fault::kMachine), work);
  }

  RemoteFile probe(const std::string& url) {
    return Connection(url, settings_.patience, work_).probe();
  }

  // Returns false if it resumed a file that proved wrong, which need not be this gateway's fault.
  bool fetch_from(const std::string& url, const Wanted& file) {
    const RemoteFile remote = probe(url);
    require_space(PartialDownload::bytes_to_allocate(file.path, remote.length));
    PartialDownload partial(file.path, remote.length);
    const uint64_t resumed = partial.arrived_bytes();
    log_info(resumed > 0 ? "resuming" : "fetching",
             {{"file", file.title},
              {"size", format_size(remote.length)},
              {"left", format_size(remote.length - resumed)}});
    try {
      download({url, remote, "fetching " + file.title, settings_.connections, settings_.patience},
               partial, work_);
    } catch (const GatewayError&) {
      furthest_ = std::max(furthest_, partial.arrived_bytes());
      throw;
    }
    const std::string digest = digest_of(file, partial.finish());
    if (digest == file.entry.digest) {
      partial.commit();
      return true;
    }
    partial.discard();
    const std::string cause =
        concat("the file has the digest ", digest, ", not ", file.entry.digest);
    if (resumed == 0) throw GatewayError(kIsUseless, cause);
    log_warn("starting again", {{"file", file.title}, {"cause", cause}});
    return false;
  }

  // Tries the gateways in turn until `attempt` succeeds with one, which is then the first. A round
  // that gets well further into the file than any before it does not count as a retry.
  void with_gateways(const Wanted& file, const std::function<void(const std::string&)>& attempt) {
    std::vector<GatewayError> errors(gateways_.size(), {kMayHelp, ""});
    const auto may_help = [](const GatewayError& error) { return error.retry() == kMayHelp; };
    furthest_ = 0;
    for (unsigned idle_rounds = 0;;) {
      const uint64_t furthest_before = furthest_;
      for (auto gateway = gateways_.begin(); gateway != gateways_.end(); ++gateway) {
        GatewayError& last = errors[gateway - gateways_.begin()];
        if (!may_help(last)) continue;
        try {
          attempt(gateway->url + file.entry.cid);
          std::rotate(gateways_.begin(), gateway, gateway + 1);
          return;
        } catch (const GatewayError& error) {
          last = error;
          log_warn("a gateway failed",
                   {{"gateway", gateway->shown}, {"file", file.title}, {"cause", error.what()}});
        }
      }
      idle_rounds = furthest_ > furthest_before + (64 * kKiB) ? 0 : idle_rounds + 1;
      if (idle_rounds > settings_.retries || std::ranges::none_of(errors, may_help)) break;
      if (idle_rounds == 0) continue;
      pause_for(std::chrono::seconds(1 << std::min(idle_rounds - 1, 6U)), work_);
    }
    std::vector<std::string> causes;
    for (size_t i = 0; i < errors.size(); ++i) {
      causes.push_back(concat(gateways_[i].shown, ": ", errors[i].what()));
    }
    fail(Fault::kMachine, "cannot fetch ", file.title, " (", absl::StrJoin(causes, "; "),
         "). The same command resumes, and --gateway names other sources");
  }

  const FetchSettings& settings_;
  std::vector<Gateway> gateways_;
  fs::path folder_;
  Work& work_;
  uint64_t furthest_ = 0;  // the most bytes of the current file that have been on the disk
};

// Beside a good file, these would only take space, or make it look unfinished.
void remove_leftovers(const fs::path& path) {
  PartialDownload::remove_all(path);
  std::error_code ignored;
  fs::remove(aria2_mark(path), ignored);
}

}  // namespace

void fetch_files(const Manifest& entries, const fs::path& folder, const FetchSettings& settings,
                 Work& work, const std::function<void(const FetchedFile&)>& report) {
  Fetcher fetcher(settings, folder, work);
  std::error_code error;
  if (fs::create_directories(folder, error)) {
    fs::permissions(folder, fs::perms{0755}, fs::perm_options::add, error);
  }
  if (error) fail(Fault::kMachine, "cannot create ", folder.string(), ": ", error.message());
  const FetchLock lock(folder, work);
  const auto finish = [&](const Wanted& file, const std::string& gateway) {
    remove_leftovers(file.path);
    report({file.entry.name, file.title, fs::file_size(file.path), gateway});
  };

  std::vector<Wanted> missing;
  for (const ManifestEntry& entry : entries) {
    Wanted file(entry, folder);
    if (fetcher.is_present(file)) {
      finish(file, "");
    } else {
      missing.push_back(std::move(file));
    }
  }
  uint64_t needed = 0;
  for (Wanted& file : missing) {
    fetcher.find_length(file);
    needed += PartialDownload::bytes_to_allocate(file.path, file.length);
  }
  fetcher.require_space(needed);
  std::ranges::stable_sort(missing, {}, &Wanted::length);
  for (const Wanted& file : missing) finish(file, fetcher.fetch(file));
}

}  // namespace filprove::keys
