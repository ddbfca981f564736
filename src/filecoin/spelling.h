// Values and files as operators have them, turned into the fields of a Request.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "filecoin/request.h"

namespace filprove::filecoin {

// Each of these throws kUsage, with a message that starts with `what` (a flag's name, say).

// "1000", "f01000" or "t01000".
uint64_t parse_miner(std::string_view text, std::string_view what);
// 64 hex digits, with or without "0x", in the order of the bytes. Returns the 32 bytes.
std::string parse_hex32(std::string_view text, std::string_view what);

// The number of a proof type: that number, its name in Rust or Go ("StackedDrgWindow32GiBV1_2",
// "RegisteredPoStProof_StackedDrgWindow32GiBV1_1"), or but for PoRep a sector size ("32GiB"), which
// stands for the type that the chain uses today.
uint64_t parse_proof_type(std::string_view text, Kind kind, std::string_view what);

enum class Commitment : uint8_t { kSealed, kUnsealed };  // comm_r; comm_d
// As parse_hex32, or a CID: "bagboea4b5abc..." if sealed, "baga6ea4seaq..." if not.
std::string parse_commitment(std::string_view text, Commitment kind, std::string_view what);

// The request for a file of C1 output: Curio's envelope, lotus-bench's, or the bare inner JSON.
// `miner` and `sector` are what the operator gave, if anything; the file's Miner and SectorNum
// stand in for them. Throws kInput if the file is malformed or disagrees with a given value, and
// kUsage, naming --miner or --sector, if a value is in neither place.
Request porep_request(std::string_view contents, std::optional<uint64_t> miner,
                      std::optional<uint64_t> sector);

}  // namespace filprove::filecoin
