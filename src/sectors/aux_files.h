// The two small files of a cache folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "sectors/node_file.h"
#include "sectors/shape.h"

namespace filprove::sectors {

inline constexpr std::string_view kPAuxName = "p_aux";
inline constexpr std::string_view kTAuxName = "t_aux";

// The roots of trees C and R.
struct PAux {
  // Throws kInput if it is missing or damaged, or does not give `comm_r`.
  static PAux read(const std::filesystem::path& cache, const std::optional<Fr>& comm_r = {});

  [[nodiscard]] Fr comm_r() const;
  [[nodiscard]] std::array<Node, 2> nodes() const {
    return {comm_c.to_limbs(), comm_r_last.to_limbs()};
  }

  Fr comm_c;
  Fr comm_r_last;
};

// The reference's list of the folder's layers and trees, in bincode.
std::string t_aux_bytes(const Shape& shape, const std::filesystem::path& cache);

}  // namespace filprove::sectors
