// A parsed request of any kind: all that proving and verifying need to know about Filecoin.
#pragma once

#include <functional>
#include <memory>
#include <span>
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
  // The miner and the sectors that it is about, as far as the request tells.
  [[nodiscard]] virtual uint64_t miner() const { return 0; }
  [[nodiscard]] virtual std::vector<uint64_t> sectors() const { return {}; }
  // Derived from the request as the chain would, never from the witness. Without the constant.
  [[nodiscard]] virtual std::vector<Fr> public_inputs(uint32_t partition) const = 0;
  // Uses all threads. Throws kInput, naming the place, for wrong challenges or a path that does not
  // reach its root; for PoSt the message lists every faulty sector. Records no span.
  [[nodiscard]] virtual r1cs::Witness witness(uint32_t partition, Work& work) const = 0;

  // Whether there is one witness, which takes long enough that a device should start on its
  // beginning. fill_witness() then calls `advanced`, as r1cs::fill_into does.
  [[nodiscard]] virtual bool fills_in_order() const { return false; }
  // Whether at least half of its witness repeats one section: see r1cs::PaddedSections.
  [[nodiscard]] virtual bool is_short() const { return false; }
  // As witness().
  virtual void fill_witness(uint32_t partition, r1cs::Witness& out, Work& work,
                            const std::function<void(uint32_t)>& advanced) const;
  // See check().
  virtual void check_partition(uint32_t partition, Work& work) const;

 protected:
  static void require_rows(const r1cs::Circuit& circuit, const r1cs::Witness& witness,
                           std::span<const Fr> inputs, uint32_t partition, Work& work);
};

// Throws kInput, naming the cause.
std::unique_ptr<Statement> parse(const Request& request);

// Without any key: are the challenges the right ones, and does every row hold? Throws kInput,
// naming partition, challenge and gadget.
void check(const Statement& statement, Work& work);

// A valid request that is made without sealing, and is the same for the same seed.
Request make_sample(CircuitId id, uint64_t seed, Work& work);
// A WindowPoSt of this many sectors. Throws kUsage for another kind, or more than a partition
// holds.
Request make_short_sample(CircuitId id, uint64_t seed, uint64_t sectors, Work& work);
// A PoRep of a committed-capacity sector. Throws kUsage for another kind.
Request make_sample_without_data(CircuitId id, uint64_t seed, Work& work);

}  // namespace filprove::filecoin
