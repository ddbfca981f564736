#include "filecoin/spelling.h"

#include <sodium.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "filecoin/circuit_id.h"
#include "filecoin/excerpt.h"
#include "filecoin/limits.h"
#include "filecoin/porep/c1.h"
#include "filecoin/porep/outline.h"
#include "filecoin/sector.h"

namespace filprove::filecoin {
namespace {

// A commitment's CID is version 1, a codec, a hash function and the length 32, and then its bytes.
constexpr std::string_view kSealedHeader = "\x01\x82\xe2\x03\x81\xe8\x02\x20";
constexpr std::string_view kUnsealedHeader = "\x01\x81\xe2\x03\x92\x20\x20";

// Without surrounding white space, in lower case.
std::string tidy(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  std::string lower(text.substr(0, text.find_last_not_of(kSpace) + 1));
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::optional<std::string> decode_hex32(std::string_view digits) {
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  std::string bytes(32, '\0');
  if (digits.size() != 2 * bytes.size() ||
      sodium_hex2bin(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size(), digits.data(),
                     digits.size(), nullptr, nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  return bytes;
}

// The bytes of a CID in its usual spelling, "b" and base32. Empty if it is not that.
std::string decode_cid(std::string_view text) {
  constexpr std::string_view kDigits = "abcdefghijklmnopqrstuvwxyz234567";
  if (!text.starts_with('b')) return {};
  std::string bytes;
  unsigned pending = 0;
  unsigned pending_bits = 0;
  for (const char c : text.substr(1)) {
    const size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos) return {};
    pending = pending << 5 | digit;
    pending_bits += 5;
    if (pending_bits < 8) continue;
    pending_bits -= 8;
    bytes += static_cast<char>(pending >> pending_bits);
    pending &= (1U << pending_bits) - 1;
  }
  return pending == 0 && pending_bits < 5 ? bytes : std::string();
}

uint64_t settle(std::optional<uint64_t> given, std::optional<uint64_t> in_file,
                std::string_view flag, std::string_view key) {
  if (given && in_file && given != in_file) {
    fail(Fault::kInput, "wrong ", flag.substr(2), ": ", flag, " is ", *given, ", but the C1's ",
         key, " is ", *in_file);
  }
  if (given) return *given;
  if (in_file) return *in_file;
  fail(Fault::kUsage, flag, " is needed, because the C1 has no ", key);
}

// The five types of a family are named "StackedDrg", `before`, a sector size and `after`.
struct TypeFamily {
  Kind kind;
  uint64_t first_type;
  std::string_view before;
  std::string_view after;
};

// A kind's first family is the one that a size alone stands for.
constexpr auto kTypeFamilies = std::to_array<TypeFamily>({
    {Kind::kPorep, 5, "", "V1_1"},
    {Kind::kPorep, 0, "", "V1"},
    {Kind::kPorep, 10, "", "V1_1_Feat_SyntheticPoRep"},
    {Kind::kSnap, 0, "", "V1"},
    {Kind::kWindowPost, 10, "Window", "V1_2"},
    {Kind::kWindowPost, 10, "Window", "V1_1"},  // Go's name for the same
    {Kind::kWindowPost, 5, "Window", "V1"},
    {Kind::kWinningPost, 0, "Winning", "V1"},
});

}  // namespace

uint64_t parse_miner(std::string_view text, std::string_view what) {
  const std::string tidied = tidy(text);
  std::string_view digits = tidied;
  if (digits.starts_with("f0") || digits.starts_with("t0")) digits.remove_prefix(2);
  const auto miner = whole_number<uint64_t>(digits);
  if (!miner) {
    fail(Fault::kUsage, what, ": ", excerpt(text),
         " is not a miner; give its number or its ID address, as in 1000 or f01000");
  }
  return *miner;
}

std::string parse_hex32(std::string_view text, std::string_view what) {
  if (const auto bytes = decode_hex32(tidy(text))) return *bytes;
  fail(Fault::kUsage, what, ": ", excerpt(text), " is not 32 bytes as 64 hex digits");
}

uint64_t parse_proof_type(std::string_view text, Kind kind, std::string_view what) {
  const std::string tidied = tidy(text);
  std::string_view name = tidied;
  if (const auto number = whole_number<uint64_t>(name)) return *number;

  if (name.starts_with("registered")) name.remove_prefix(name.find('_') + 1);
  const auto name_of = [](const TypeFamily& family, const SectorSize& size) {
    return concat("StackedDrg", family.before, size.name, family.after);
  };
  const bool takes_size = kind != Kind::kPorep;
  for (const TypeFamily& family : kTypeFamilies) {
    if (family.kind != kind) continue;
    for (const SectorSize& size : kSectorSizes) {
      const bool is_size = name == size.id || name == tidy(size.name);
      if ((takes_size && is_size) || name == tidy(name_of(family, size))) {
        return family.first_type + size.ordinal;
      }
    }
  }
  const TypeFamily& usual = *std::ranges::find(kTypeFamilies, kind, &TypeFamily::kind);
  fail(Fault::kUsage, what, ": ", excerpt(text), " is not a proof type of ", names_of(kind).title,
       "; give its number or its name, such as ", name_of(usual, kSectorSizes[3]),
       takes_size ? ", or a sector size, such as 32GiB" : "");
}

std::string parse_commitment(std::string_view text, Commitment kind, std::string_view what) {
  const std::string tidied = tidy(text);
  if (const auto bytes = decode_hex32(tidied)) return *bytes;

  const bool sealed = kind == Commitment::kSealed;
  const std::string cid = decode_cid(tidied);
  const auto has = [&](std::string_view header) {
    return cid.starts_with(header) && cid.size() == header.size() + 32;
  };
  if (has(sealed ? kSealedHeader : kUnsealedHeader)) return cid.substr(cid.size() - 32);
  const std::string_view wanted = sealed ? "the CID of a sealed sector (bagboea4b5abc...)"
                                         : "the CID of data (baga6ea4seaq...)";
  if (has(sealed ? kUnsealedHeader : kSealedHeader)) {
    fail(Fault::kUsage, what, ": ", excerpt(text), " is the other kind of commitment; give ",
         wanted);
  }
  fail(Fault::kUsage, what, ": ", excerpt(text), " is neither 64 hex digits nor ", wanted);
}

Request porep_request(std::string_view contents, std::optional<uint64_t> miner,
                      std::optional<uint64_t> sector) {
  const porep::Envelope envelope = porep::Envelope::read(contents);
  const porep::SealType type = porep::read_seal_type(envelope.inner);
  type.size().confirm(envelope.sector_size);
  Request request{.kind = Kind::kPorep,
                  .sector_size = type.size().bytes,
                  .registered_proof = type.number(),
                  .sector_number = settle(sector, envelope.sector, "--sector", "SectorNum"),
                  .miner_id = settle(miner, envelope.miner, "--miner", "Miner")};

  Pages<char> storage;
  const std::string_view compact = porep::without_space(envelope.inner, storage);
  if (compact.size() > kMaxC1Bytes / 4 * 3) {
    fail(Fault::kInput, "in its envelope the C1 would be past the limit of ", kMaxC1Bytes,
         " bytes");
  }
  // Parsing would find this too, but only after all of it was wrapped and unwrapped.
  if (porep::Outline(compact, "the C1").largest_object() > kMaxChallengeBytes) {
    fail(Fault::kInput, "a proof in the C1 is past the limit of ", kMaxChallengeBytes, " bytes");
  }
  request.vanilla_proof = porep::write_envelope(compact, request.sector_number, type.size());
  return request;
}

}  // namespace filprove::filecoin
