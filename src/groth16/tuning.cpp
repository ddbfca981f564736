#include "groth16/tuning.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace filprove::groth16 {

std::span<const Setting> settings() {
  static constexpr auto kSettings = std::to_array<Setting>({
      {"window_h", &Tuning::window_h, 2, 24, "bits in a window of the H sum"},
      {"window_g1", &Tuning::window_g1, 2, 24, "bits in a window of the other G1 sums"},
      {"window_g2", &Tuning::window_g2, 2, 24, "bits in a window of the G2 sum"},
      {"affine_rounds", &Tuning::affine_rounds, 0, 12,
       "GPU: 0 adds points in XYZZ coordinates, anything more in batched affine ones"},
      {"affine_batch", &Tuning::affine_batch, 1, 4096,
       "GPU: most affine additions that a thread has under way"},
      {"pass_entries", &Tuning::pass_entries, 1 << 8, 1 << 30,
       "GPU: most points times windows that are sorted together"},
      {"chunk_points", &Tuning::chunk_points, 1 << 6, 1 << 26,
       "points in a chunk of a streamed key"},
      {"pinned_staging", &Tuning::pinned_staging, 0, 1,
       "GPU: 1 copies through pinned buffers, 0 through ordinary memory"},
      {"resident_percent", &Tuning::resident_percent, 0, 100,
       "most of a key that stays on the GPU, or for the CPU in memory"},
      {"threads", &Tuning::threads, 1, 1024, "host threads that a back end uses"},
      {"tree_warps", &Tuning::tree_warps, 1, 12,
       "GPU: warps on a multiprocessor that hash a sector's trees"},
      {"merge_equal", &Tuning::merge_equal, 0, 1,
       "GPU: 1 adds up the points of equal witness values before the MSM"},
      {"bands", &Tuning::bands, 1, 16,
       "GPU: parts into which the H sum's windows are split, to be summed in turn"},
      {"msm_streams", &Tuning::msm_streams, 1, 2, "GPU: bands that are under way at once"},
      {"affine_waves", &Tuning::affine_waves, 1, 6,
       "GPU: rounds in which a launch shares out its affine additions"},
      {"xyzz_blocks", &Tuning::xyzz_blocks, 2, 4,
       "GPU: blocks of the XYZZ kernel on a multiprocessor"},
      {"ntt_blocks", &Tuning::ntt_blocks, 1, 2, "GPU: blocks of the NTT on a multiprocessor"},
      {"ntt_slice", &Tuning::ntt_slice, 0, 9,
       "GPU: the NTT's inner passes take 2^(18 + this) points at a time"},
      {"vectors", &Tuning::vectors, 1, 2, "GPU: vectors of the domain that a quotient takes"},
      {"quotients", &Tuning::quotients, 1, 2, "GPU: quotients that share one reading of H"},
  });
  return kSettings;
}

void Tuning::set(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  const std::string_view name = assignment.substr(0, equals);
  const auto setting = std::ranges::find(settings(), name, &Setting::name);
  if (equals == std::string_view::npos || setting == settings().end()) {
    std::string names;
    for (const Setting& known : settings()) names += concat(names.empty() ? "" : ", ", known.name);
    fail(Fault::kUsage, "'", assignment, "' is not NAME=VALUE with one of these names: ", names);
  }
  const std::string_view text = assignment.substr(equals + 1);
  int64_t value = kAuto;
  if (text != "auto") {
    const auto number = whole_number<int64_t>(text);
    if (!number || *number < setting->lowest || *number > setting->highest) {
      fail(Fault::kUsage, name, " must be auto or a whole number from ", setting->lowest, " to ",
           setting->highest, ", not '", text, "'");
    }
    value = *number;
  }
  this->*setting->member = value;
}

}  // namespace filprove::groth16
