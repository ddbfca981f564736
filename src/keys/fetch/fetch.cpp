#include "keys/fetch/fetch.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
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
  const std::string source = urls.empty() ? "IPFS_GATEWAY" : "--gateway";
  if (const std::string named = environment("IPFS_GATEWAY"); urls.empty() && !named.empty()) {
    urls = {named};
  }
  if (urls.empty()) urls.assign(kDefaultGateways.begin(), kDefaultGateways.end());
  std::vector<Gateway> gateways;
  try {
    for (const std::string& url : urls) gateways.push_back(Gateway::parse(url));
  } catch (const Error& error) {
    throw error.prefixed(source + ": ");
  }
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

// Replacing a link would fill a disk that its owner meant to spare. Writing through it is no
// better, since anyone may have left one under /var/tmp.
[[noreturn]] void keep_link(const std::string& problem) {
  fail(Fault::kKey, problem, "; fetch into the target's folder with --params, or remove the link");
}

// What it still takes, if the unfinished downloads of all lengths count as room.
uint64_t bytes_wanted(const std::vector<Wanted>& files) {
  uint64_t bytes = 0;
  for (const Wanted& file : files) {
    bytes += file.length - std::min(file.length, PartialDownload::bytes_held(file.path));
  }
  return bytes;
}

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
    if (const std::string link = dangling_link(file.path); !link.empty()) keep_link(link);
    if (!fs::exists(file.path)) return false;
    const std::string digest = digest_of(file, file.path);
    if (digest == file.entry.digest) return true;
    if (digest == file.official_digest) {
      fail(Fault::kUsage, file.path.string(), " is the official file, and will not be replaced by ",
           "this manifest's; fetch into another folder");
    }
    if (is_symlink(file.path)) {
      keep_link(concat(file.path.string(), " is a link to ", canonical(file.path).string(),
                       ", which has ", format_size(file_size(file.path)), " and the wrong digest"));
    }
    log_warn("a file has the wrong digest, and will be replaced once a good copy has arrived",
             {{"file", file.title}});
    return false;
  }

  // Finds each file's length, and throws if they cannot all fit.
  void plan(std::vector<Wanted>& files) {
    for (Wanted& file : files) {
      with_gateways(file, [&](const std::string& url) { file.length = probe(url).length; });
    }
    if (lack_of_space(bytes_wanted(files)).empty()) return;
    // The gateway that answered may be wrong.
    for (Wanted& file : files) {
      const std::set<uint64_t> others = lengths_after(url_of(gateways_.front(), file), file);
      if (!others.empty()) file.length = std::min(file.length, *others.begin());
    }
    if (const std::string lack = lack_of_space(bytes_wanted(files)); !lack.empty()) {
      fail(Fault::kMachine, lack);
    }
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

  static std::string url_of(const Gateway& gateway, const Wanted& file) {
    return gateway.url + file.entry.cid;
  }

  // The lengths that are stated by the gateways whose turn comes after that of `url`.
  std::set<uint64_t> lengths_after(const std::string& url, const Wanted& file) {
    std::set<uint64_t> lengths;
    for (auto later = gateways_.rbegin(); url_of(*later, file) != url; ++later) {
      try {
        lengths.insert(probe(url_of(*later, file)).length);
      } catch (const GatewayError& error) {
        log_debug("a gateway states no length",
                  {{"gateway", later->shown}, {"cause", error.what()}});
      }
    }
    return lengths;
  }

  // Empty if there is room.
  [[nodiscard]] std::string lack_of_space(uint64_t bytes) const {
    const fs::space_info space = fs::space(folder_);
    // Some network file systems state no capacity.
    if (space.capacity == 0 || bytes <= space.available) return "";
    return concat("the keys need ", format_size(bytes), " more, but ", folder_.string(),
                  " has only ", format_size(space.available), " free");
  }

  // Gives up the unfinished downloads of other lengths if it must, but not one that a later gateway
  // could finish.
  void make_room(const std::string& url, const Wanted& file, uint64_t length) {
    const uint64_t bytes = PartialDownload::bytes_to_allocate(file.path, length);
    if (lack_of_space(bytes).empty()) return;
    if (lack_of_space(length - std::min(length, PartialDownload::bytes_held(file.path))).empty()) {
      std::set<uint64_t> offered = lengths_after(url, file);
      offered.insert(length);
      PartialDownload::remove_others(file.path, offered);
    }
    if (const std::string lack = lack_of_space(bytes); !lack.empty()) {
      throw GatewayError(kIsUseless, concat("it states ", format_size(length), ", so ", lack));
    }
  }

  // Returns false if it resumed a file that proved wrong, which need not be this gateway's fault.
  bool fetch_from(const std::string& url, const Wanted& file) {
    const RemoteFile remote = probe(url);
    make_room(url, file, remote.length);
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
          attempt(url_of(*gateway, file));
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
  std::error_code ignored;
  if (make_folders(folder))
    fs::permissions(folder, fs::perms{0755}, fs::perm_options::add, ignored);
  // A folder that cannot be written, such as a read-only mount, may well have all of its files.
  std::optional<FetchLock> lock;
  std::string unlocked;
  try {
    lock.emplace(folder, work);
  } catch (const Error& error) {
    if (error.fault() != Fault::kMachine) throw;
    unlocked = error.what();
  }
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
  if (missing.empty()) return;
  if (!lock) fail(Fault::kMachine, "cannot fetch ", missing.front().title, ": ", unlocked);
  fetcher.plan(missing);
  std::ranges::stable_sort(missing, {}, &Wanted::length);
  for (const Wanted& file : missing) finish(file, fetcher.fetch(file));
}

}  // namespace filprove::keys
