// What the tests of requests share.
#pragma once

#include "filecoin/statement.h"
#include "support/toy_key.h"

namespace filprove::filecoin {

inline Request sample(std::string_view circuit, uint64_t seed = 1) {
  Work work;
  return make_sample(CircuitId::parse(circuit), seed, work);
}

// Why the request has no witness, which must be the input's fault. Empty if it has one.
inline std::string refusal(const Request& request) {
  try {
    Work work;
    const auto statement = parse(request);
    for (uint32_t partition = 0; partition < statement->circuit_id().partitions(); ++partition) {
      std::ignore = statement->witness(partition, work);
    }
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kInput) << error.what();
    return error.what();
  }
}

// The same, after `change`.
template <class Change>
std::string refusal(Request request, Change change) {
  change(request);
  return refusal(request);
}

}  // namespace filprove::filecoin
