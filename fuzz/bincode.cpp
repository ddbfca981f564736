// PoSt and SnapDeals requests. An input is four bytes (kind, proof type, partition, number of
// entries), three 32-byte fields, and the entries in equal shares.
#include "statement.h"

namespace filprove::fuzz {
namespace {

constexpr size_t kHeadBytes = 4 + (3 * 32);

std::string as_input(const filecoin::Request& request) {
  std::string input = {static_cast<char>(static_cast<int>(request.kind) - 2),
                       static_cast<char>(request.registered_proof), 0,
                       static_cast<char>(request.vanilla_proofs.size())};
  input += request.randomness + request.comm_r_old + request.comm_d_new + request.comm_r_new;
  input.resize(kHeadBytes);
  for (const std::string& entry : request.vanilla_proofs) input += entry;
  return input;
}

}  // namespace

std::vector<std::string> seeds() {
  constexpr size_t kTwoLongPaths = 6000;
  return {as_input(sample_of("wpost-2k")), as_input(sample_of("winning-2k")),
          as_input(sample_of("snap-2k")),
          as_input(sample_of("winning-32g")).substr(0, kTwoLongPaths),
          as_input(sample_of("winning-64g")).substr(0, kTwoLongPaths)};
}

void try_input(std::string_view input) {
  if (input.size() < kHeadBytes) return;
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(input[i]); };
  const auto field = [&](size_t i) { return std::string(input.substr(4 + (32 * i), 32)); };
  filecoin::Request request{.kind = static_cast<filecoin::Kind>(2 + (byte(0) % 3)),
                            .registered_proof = byte(1),
                            .randomness = field(0),
                            .partition_index = byte(2),
                            .comm_r_old = field(0),
                            .comm_r_new = field(2),
                            .comm_d_new = field(1)};
  for (size_t i = 0; i < byte(3); ++i) {
    const size_t share = (input.size() - kHeadBytes) / byte(3);
    request.vanilla_proofs.emplace_back(input.substr(kHeadBytes + (i * share), share));
  }
  try_request(request);
}

}  // namespace filprove::fuzz
