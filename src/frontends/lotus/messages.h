// Lotus's worker API as JSON: api/api_worker.go and storage/sealer/storiface of Lotus 1.36.
// Whatever reads a message throws kInput, naming the place.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "filecoin/request.h"
#include "frontends/json_text.h"

namespace filprove::frontends::lotus {

struct Task {
  // By any of its names, in any case. Throws kUsage.
  static const Task& named(std::string_view name);
  static const Task& of(filecoin::Kind kind);

  filecoin::Kind kind;
  std::string_view name;    // in the configuration
  std::string_view brief;   // in Lotus's tables
  std::string_view type;    // in Lotus's scheduler
  std::string_view method;  // that the miner calls
  // The miner gives a session either one kind of PoSt, or sealing. Each session has its own path.
  std::string_view path;
};

inline constexpr std::array<Task, 4> kTasks = {{
    {filecoin::Kind::kPorep, "c2", "C2", "seal/v0/commit/2", "SealCommit2", "/rpc/v0"},
    {filecoin::Kind::kSnap, "pr2", "PR2", "seal/v0/provereplicaupdate/2", "ProveReplicaUpdate2",
     "/rpc/v0"},
    {filecoin::Kind::kWindowPost, "window_post", "WDP", "post/v0/windowproof", "GenerateWindowPoSt",
     "/window/rpc/v0"},
    {filecoin::Kind::kWinningPost, "winning_post", "WNP", "post/v0/winningproof",
     "GenerateWinningPoSt", "/winning/rpc/v0"},
}};

// After a storage path's base URL.
inline constexpr const char* kVanillaRoute = "/vanilla/single";

struct ApiInfo {
  // TOKEN:MULTIADDR or TOKEN:URL. Throws kUsage, and never quotes the text.
  static ApiInfo parse(std::string_view text);

  std::string token;
  std::string host;
  std::string url;  // of the miner's JSON-RPC
};

// Whether the text can stand in an Authorization header.
bool is_token(std::string_view text);

// A random one.
std::string new_uuid();

// The items between commas, within the two `brackets`.
std::string json_join(const std::vector<std::string>& items, std::string_view brackets = "[]");
std::string json_bytes(std::string_view bytes);
std::string sector_id_json(uint64_t miner, uint64_t sector);

// As in the history. `number` is a sector's, or for WindowPoSt a partition's.
std::string job_id(filecoin::Kind kind, uint64_t miner, uint64_t number);

// What the first bytes of a sealing call tell: enough for its CallID.
struct SealingHead {
  // Nothing for any other call.
  static std::optional<SealingHead> find(std::string_view start);

  filecoin::Kind kind = filecoin::Kind::kPorep;
  uint64_t miner = 0;
  uint64_t sector = 0;
};

// The parameters of SealCommit2 or ProveReplicaUpdate2.
filecoin::Request read_sealing(filecoin::Kind kind, const JsonText& params);

struct ChallengedSector {
  uint64_t number = 0;
  std::string comm_r;
  bool is_updated = false;  // by SnapDeals, which puts its replica in other files
  std::string query;        // that makes its storage answer with the vanilla proof
};

struct PostCall {
  filecoin::Request request;  // without the vanilla proofs
  std::vector<ChallengedSector> sectors;
};

// The parameters of GenerateWindowPoSt or GenerateWinningPoSt.
PostCall read_post(filecoin::Kind kind, const JsonText& params);
// The result of that method. A WindowPoSt with skipped sectors has no proof.
std::string post_result_json(const filecoin::Request& request, std::string_view proof,
                             const std::vector<uint64_t>& skipped);

struct StoragePath {
  std::string id;
  std::vector<std::string> urls;
};

std::vector<std::string> read_urls(const JsonText& list);
// The result of StorageFindSector.
std::vector<StoragePath> read_storage_paths(const JsonText& result);
// The IDs of the paths that have a sector, in the result of StorageList.
std::vector<std::string> read_paths_in_use(const JsonText& result);

}  // namespace filprove::frontends::lotus
