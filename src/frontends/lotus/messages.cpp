#include "frontends/lotus/messages.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <sodium.h>

#include <algorithm>

#include "base/text.h"
#include "filecoin/excerpt.h"
#include "filecoin/porep/base64.h"
#include "filecoin/sector.h"
#include "filecoin/spelling.h"
#include "frontends/address.h"

namespace filprove::frontends::lotus {
namespace {

using filecoin::Commitment;
using filecoin::Kind;
using filecoin::SectorSize;

constexpr size_t kMaxTokenBytes = 4096;
constexpr size_t kMaxParameters = 16;
constexpr size_t kMaxChallenges = 128;  // WinningPoSt has 66
// Both for sealing and for PoSt. Non-interactive PoRep, which Lotus does not seal, comes after.
constexpr uint64_t kLastProofType = 14;

// The text up to the separator, which is removed from `text` together with it.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + separator.size()));
  return part;
}

// Nothing if the address has neither form.
std::optional<Address> address_of(std::string_view address) {
  std::string_view scheme;
  std::string place;
  if (address.starts_with('/')) {
    address.remove_prefix(1);
    const std::string_view family = take_until(address, "/");
    const std::string_view host = take_until(address, "/");
    if (family != "ip4" && family != "ip6" && !family.starts_with("dns")) return {};
    if (take_until(address, "/") != "tcp") return {};
    place = concat(family == "ip6" ? concat('[', host, ']') : std::string(host), ':',
                   take_until(address, "/"));
    scheme = address.empty() ? "http" : take_until(address, "/");
  } else {
    scheme = take_until(address, "://");
    place = take_until(address, "/");
    if (!absl::StripSuffix(absl::StripSuffix(address, "/"), "rpc/v0").empty()) return {};
  }
  if ((scheme != "http" && scheme != "ws") || place.find('@') != std::string::npos) return {};
  try {
    const Address parsed = Address::parse(place);
    return parsed.socket.empty() ? std::optional(parsed) : std::nullopt;
  } catch (const Error&) {
    return {};
  }
}

// Without the white space and the pair of quotes around it.
std::string_view bare(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// So that "window_post", "WindowPoSt" and lotus-worker's "--windowpost" are one.
std::string folded(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}, {"-", ""}, {" ", ""}});
}

std::vector<JsonText> parameters(const JsonText& params, size_t count) {
  std::vector<JsonText> list = params.list(kMaxParameters);
  if (list.size() != count) params.reject("has ", list.size(), " items instead of ", count);
  return list;
}

std::string read_commitment(const JsonText& cid, Commitment kind) {
  try {
    return filecoin::parse_commitment(cid.object()["/"].string(), kind, cid.name());
  } catch (const Error& error) {
    fail(Fault::kInput, error.what());
  }
}

ChallengedSector read_challenge(const JsonText& json, const filecoin::Request& request) {
  const JsonObject fields = json.object();
  const JsonText cid = fields["SealedCID"];
  ChallengedSector sector{.number = fields["SectorNumber"].integer(),
                          .comm_r = read_commitment(cid, Commitment::kSealed),
                          .is_updated = fields["Update"].flag()};
  std::vector<std::string> nodes;
  for (const JsonText& node : fields["Challenge"].list(kMaxChallenges)) {
    nodes.push_back(std::to_string(node.integer()));
  }
  sector.query =
      concat(R"({"Miner":)", request.miner_id, R"(,"ProofType":)", request.registered_proof,
             R"(,"Sector":{"SealProof":)", fields["SealProof"].integer(), R"(,"SectorNumber":)",
             sector.number, R"(,"SealedCID":{"/":)", json_string(cid.object()["/"].string()),
             R"(},"Challenge":)", json_join(nodes), R"(,"Update":)", fields["Update"].text(), "}}");
  return sector;
}

}  // namespace

const Task& Task::named(std::string_view name) {
  const std::string given = folded(name);
  for (const Task& task : kTasks) {
    for (const std::string_view known : {task.name, task.brief, task.type, task.method}) {
      if (given == folded(known)) return task;
    }
  }
  if (given == "commit" || given == "commit2") return of(Kind::kPorep);
  fail(Fault::kUsage, filecoin::excerpt(name),
       " is not a task; choose among c2, pr2, window_post and winning_post");
}

const Task& Task::of(Kind kind) { return *std::ranges::find(kTasks, kind, &Task::kind); }

ApiInfo ApiInfo::parse(std::string_view text) {
  // As `lotus-miner auth api-info` prints it, and as it may be pasted.
  text = bare(text);
  if (absl::ConsumePrefix(&text, "export ")) text = bare(text);
  if (absl::ConsumePrefix(&text, "MINER_API_INFO=")) text = bare(text);

  const auto refuse = [](std::string_view cause) {
    fail(Fault::kUsage, cause,
         "; it must be TOKEN:/ip4/ADDRESS/tcp/PORT/http or TOKEN:http://HOST:PORT, as "
         "`lotus-miner auth api-info --perm admin` prints it");
  };
  if (text.starts_with("FULLNODE_API_INFO=")) refuse("it is the full node's, not the miner's");
  const std::string_view token = take_until(text, ":");
  if (token.starts_with('/') || text.starts_with("//")) refuse("it has no token");
  if (!is_token(token)) refuse("its token is empty, or has a space in it");
  if (text.empty()) refuse("it has no address after the token");
  if (text.find(',') != std::string_view::npos) refuse("it names more than one miner");
  const std::optional<Address> address = address_of(text);
  if (!address) refuse("its address has another form, or asks for TLS");
  return {std::string(token), address->host, "http://" + address->text() + "/rpc/v0"};
}

bool is_token(std::string_view text) {
  return !text.empty() && text.size() <= kMaxTokenBytes &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::string new_uuid() {
  std::array<uint8_t, 16> bytes{};
  randombytes_buf(bytes.data(), bytes.size());
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  std::array<char, 33> digits{};
  std::string uuid = sodium_bin2hex(digits.data(), digits.size(), bytes.data(), bytes.size());
  for (const size_t dash : {8, 13, 18, 23}) uuid.insert(dash, 1, '-');
  return uuid;
}

std::string json_join(const std::vector<std::string>& items, std::string_view brackets) {
  return brackets.front() + absl::StrJoin(items, ",") + brackets.back();
}

std::string json_bytes(std::string_view bytes) {
  std::string text = "\"";
  filecoin::porep::append_base64(text, bytes);
  return text + '"';
}

std::string sector_id_json(uint64_t miner, uint64_t sector) {
  return concat(R"({"Miner":)", miner, R"(,"Number":)", sector, '}');
}

std::string job_id(Kind kind, uint64_t miner, uint64_t number) {
  return concat("lotus-", Task::of(kind).name, "-f0", miner, '-', number);
}

std::optional<SealingHead> SealingHead::find(std::string_view start) {
  std::string_view sector = text_after_key(text_after_key(start, "params"), "ID");
  const size_t end = sector.find('}');
  if (end == std::string_view::npos) return std::nullopt;
  sector = sector.substr(0, end);
  const std::optional<uint64_t> miner = number_after_key(sector, "Miner");
  const std::optional<uint64_t> number = number_after_key(sector, "Number");
  for (const Kind kind : {Kind::kPorep, Kind::kSnap}) {
    const std::string method = concat("\"Filecoin.", Task::of(kind).method, '"');
    if (miner && number && text_after_key(start, "method").starts_with(method)) {
      return SealingHead{kind, *miner, *number};
    }
  }
  return std::nullopt;
}

filecoin::Request read_sealing(Kind kind, const JsonText& params) {
  const std::vector<JsonText> given = parameters(params, kind == Kind::kPorep ? 2 : 5);
  const JsonObject reference = given[0].object();
  const JsonObject id = reference["ID"].object();
  const uint64_t seal_type = reference["ProofType"].integer(kLastProofType);
  const SectorSize& size = SectorSize::of_proof_type(seal_type);
  filecoin::Request request{.kind = kind,
                            .sector_size = size.bytes,
                            .registered_proof = kind == Kind::kPorep ? seal_type : size.ordinal,
                            .sector_number = id["Number"].integer(),
                            .miner_id = id["Miner"].integer()};
  if (kind == Kind::kPorep) {
    // The base64 goes into Curio's envelope as it is, and is decoded once, by the job.
    if (!given[1].is_string()) given[1].reject("is not a string");
    const std::string head = concat(R"({"SectorNum":)", request.sector_number, R"(,"SectorSize":)",
                                    size.bytes, R"(,"Phase1Out":)");
    request.vanilla_proof.reserve(head.size() + given[1].text().size() + 1);
    request.vanilla_proof.append(head).append(given[1].text()).append("}");
    return request;
  }
  request.comm_r_old = read_commitment(given[1], Commitment::kSealed);
  request.comm_r_new = read_commitment(given[2], Commitment::kSealed);
  request.comm_d_new = read_commitment(given[3], Commitment::kUnsealed);
  for (const JsonText& partition : given[4].list(size.snap_partitions)) {
    request.vanilla_proofs.push_back(partition.base64_bytes());
  }
  return request;
}

PostCall read_post(Kind kind, const JsonText& params) {
  const bool is_window = kind == Kind::kWindowPost;
  const std::vector<JsonText> given = parameters(params, is_window ? 5 : 4);
  const uint64_t type = given[0].integer(kLastProofType);
  if (is_window == (type < filecoin::kSectorSizes.size())) {
    given[0].reject("is a proof type of the other kind of PoSt");
  }
  const SectorSize& size = SectorSize::of_proof_type(type);
  PostCall call{{.kind = kind,
                 .sector_size = size.bytes,
                 .registered_proof = type,
                 .miner_id = given[1].integer(),
                 .randomness = given.back().base64_bytes()}};
  if (call.request.randomness.size() != 32) given.back().reject("does not have 32 bytes");
  // Lotus makes a field element of it in this way.
  call.request.randomness.back() &= 0x3f;
  if (is_window) call.request.partition_index = given[3].integer(UINT32_MAX);
  for (const JsonText& sector : given[2].list(is_window ? size.window_sectors : 1)) {
    call.sectors.push_back(read_challenge(sector, call.request));
  }
  if (call.sectors.empty()) given[2].reject("has no sector");
  return call;
}

std::string post_result_json(const filecoin::Request& request, std::string_view proof,
                             const std::vector<uint64_t>& skipped) {
  const std::string entry =
      concat(R"({"PoStProof":)", request.registered_proof, R"(,"ProofBytes":)",
             proof.empty() ? "null" : json_bytes(proof), '}');
  if (request.kind == Kind::kWinningPost) return json_join({entry});
  std::vector<std::string> ids;
  for (const uint64_t sector : skipped) ids.push_back(sector_id_json(request.miner_id, sector));
  return concat(R"({"PoStProofs":)", entry, R"(,"Skipped":)", json_join(ids), '}');
}

std::vector<std::string> read_urls(const JsonText& list) {
  std::vector<std::string> urls;
  for (const JsonText& url : list.list(SIZE_MAX)) urls.push_back(url.string());
  return urls;
}

std::vector<StoragePath> read_storage_paths(const JsonText& result) {
  std::vector<StoragePath> paths;
  for (const JsonText& entry : result.list(SIZE_MAX)) {
    const JsonObject path = entry.object();
    paths.push_back({path["ID"].string(), read_urls(path["BaseURLs"])});
  }
  return paths;
}

std::vector<std::string> read_paths_in_use(const JsonText& result) {
  std::vector<std::string> ids;
  for (const auto& [id, sectors] : result.entries()) {
    if (sectors.text().find('{') != std::string_view::npos) ids.push_back(id);
  }
  return ids;
}

}  // namespace filprove::frontends::lotus
