// Two buffers through which the points that are not on the device arrive, a chunk at a time and in
// the order in which they were asked for. Copies run on the device's second stream.
#pragma once

#include <deque>

#include "cuda/key/point_array.h"

namespace filprove::cuda {

class Ring {
 public:
  // Earlier work on the step's stream may still use the memory that it takes.
  // `with_scalars` leaves room for a scalar beside each point in G1.
  Ring(Step& step, uint64_t chunk_bytes, Arena& arena, bool with_scalars = false);

  // The most points of that array in one chunk.
  [[nodiscard]] uint32_t chunk_points(const Bases& bases) const;
  // Queues the points from `first` to `end`, and copies nothing yet. Returns the number of chunks.
  // `scalars` is host memory that has their scalars, from the tile of the first on.
  size_t request(const Bases& bases, uint32_t first, uint32_t end,
                 const uint8_t* scalars = nullptr);
  [[nodiscard]] bool empty() const { return chunks_.empty(); }

  // Starts the copies for which a buffer is free.
  void start_copies();
  [[nodiscard]] size_t copies_started() const;
  // Waits for the first of these two: the next chunk's started copy, or the event.
  [[nodiscard]] bool arrives_before(const Event& event) const;
  // Has `use` put its work on the next chunk on the step's stream, unpaced; then starts copies.
  void take(const std::function<void(const Run&)>& use);
  // For `use`: the chunk's scalars, numbered as its points are.
  [[nodiscard]] ScalarsView scalars() const;

 private:
  struct Chunk {
    const Bases* bases;
    uint32_t first;
    uint32_t count;
    const uint8_t* scalars;
    std::optional<Event> copied;
  };
  struct Buffer {
    std::byte* data;
    uint32_t* scalars;
    Event vacated;
  };

  Buffer take_buffer(Arena& arena, bool with_scalars) const;
  // That of the chunk at this place in the queue.
  Buffer& buffer(size_t place) { return buffers_[(taken_ + place) % buffers_.size()]; }

  Step& step_;
  uint64_t chunk_bytes_;
  std::array<Buffer, 2> buffers_;
  std::deque<Chunk> chunks_;
  size_t taken_ = 0;
};

}  // namespace filprove::cuda
