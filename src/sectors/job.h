// The building of a sector's trees, stated in open files alone, so that it can pass to a daemon.
#pragma once

#include <optional>
#include <vector>

#include "sectors/node_file.h"
#include "sectors/shape.h"

namespace filprove::sectors {

struct Job {
  enum class Task : uint8_t {
    kSeal,    // PC2: from the layers and tree D, make the replica and trees C and R
    kUpdate,  // SnapDeals: from the sector key and new data, make tree D, the replica and tree R
    kTreeR,   // from the replica, make tree R
  };

  Task task = Task::kSeal;
  Shape shape;
  std::optional<Fr> comm_d;  // if set, tree D must have this root
  Fr comm_r_old;             // for kUpdate

  std::vector<NodeFile> layers;  // for kUpdate, only the sector key
  NodeFile staged;               // the new data
  NodeFile tree_d;
  NodeFile replica;
  std::vector<NodeFile> tree_c;  // one for each base tree
  std::vector<NodeFile> tree_r;
  NodeFile lock;  // keeps a second run waiting, for as long as any process has it open
};

// Zero for a tree that the task does not have.
struct Roots {
  Fr comm_c;
  Fr comm_d;
  Fr comm_r_last;
};

}  // namespace filprove::sectors
