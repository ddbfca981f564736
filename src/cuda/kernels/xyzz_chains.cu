// Adds up chains in XYZZ coordinates, a thread for each. An addition takes nearly twice the
// products of an affine one but a quarter of the memory traffic, and no batch: it suits cards with
// slow memory, and small sums.
#include "cuda/arith/running_sum.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/chains.h"

namespace filprove::cuda {
namespace {

template <class F>
struct AddChain {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t first = ((thread / kBlockThreads * parts) + part) * kBlockThreads;
    const uint32_t chain = first + (thread % kBlockThreads);
    const Schedule::Table& longer_than = chains.schedule->longer_than;
    RunningSum<F> sum(chain < longer_than[0] ? chains.start(chain) : Xyzz<F>{});
    FILPROVE_ROLLED
    for (uint32_t step = 0; first < longer_than[step]; ++step) {
      keep_in_step();
      if (chain >= longer_than[step]) continue;
      const uint32_t reference = chains.diagonal(step)[chain];
      sum += AffinePoint<F>{chains.x(reference), chains.y(reference)};
    }
    if (chain < longer_than[0]) chains.end(chain, sum.total());
  }

  Chains<F, Xyzz<F>> chains;
  uint32_t part;
  uint32_t parts;
};

}  // namespace

template <class Group>
void enqueue_xyzz_chains(Stream& stream, const ChainWork& work, uint32_t part) {
  using F = FieldOf<Group>;
  const uint32_t blocks = divide_up(work.load.most_chains, kBlockThreads * work.load.parts);
  const AddChain<F> kernel{Chains<F, Xyzz<F>>::of(work), part, work.load.parts};
  if constexpr (std::is_same_v<F, Fp>) {
    if (work.plan.xyzz_blocks == 2) return launch<2>(stream, blocks * kBlockThreads, kernel);
    if (work.plan.xyzz_blocks == 4) return launch<4>(stream, blocks * kBlockThreads, kernel);
  }
  launch<curve_blocks(sizeof(AffinePoint<F>))>(stream, blocks * kBlockThreads, kernel);
}

template void enqueue_xyzz_chains<Group1>(Stream&, const ChainWork&, uint32_t);
template void enqueue_xyzz_chains<Group2>(Stream&, const ChainWork&, uint32_t);

}  // namespace filprove::cuda
