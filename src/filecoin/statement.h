// A parsed request of any kind: all that proving and verifying need to know about Filecoin.
#pragma once

#include <memory>
#include <vector>

#include "base/work.h"
#include "filecoin/circuit_id.h"
#include "filecoin/request.h"
#include "r1cs/witness.h"

namespace filprove::filecoin {

// Its methods are safe from several threads. It holds no reference to the request.
class Statement {
 public:
  Statement() = default;
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  virtual ~Statement() = default;

  [[nodiscard]] virtual CircuitId circuit_id() const = 0;
  // Derived from the request as the chain would, never from the witness. Without the constant.
  [[nodiscard]] virtual std::vector<Fr> public_inputs(uint32_t partition) const = 0;
  // Uses all threads. Throws kInput, naming the place, for wrong challenges or a path that does not
  // reach its root; for PoSt the message lists every faulty sector. Records no span.
  [[nodiscard]] virtual r1cs::Witness witness(uint32_t partition, Work& work) const = 0;
};

// Throws kInput, naming the cause.
std::unique_ptr<Statement> parse(const Request& request);

// Without any key: are the challenges the right ones, and does every row hold? Throws kInput,
// naming partition, challenge and gadget.
void check(const Statement& statement, Work& work);

// A valid request that is made without sealing, and is the same for the same seed.
Request make_sample(CircuitId id, uint64_t seed, Work& work);

}  // namespace filprove::filecoin
