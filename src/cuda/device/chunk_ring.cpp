#include "cuda/device/chunk_ring.h"

#include <algorithm>
#include <thread>

#include "cuda/kernels/decode.h"

namespace filprove::cuda {

Ring::Ring(Step& step, uint64_t chunk_bytes, Arena& arena, bool with_scalars)
    : step_(step),
      chunk_bytes_(std::max<uint64_t>(chunk_bytes, G2Affine::kBytes)),
      buffers_{take_buffer(arena, with_scalars), take_buffer(arena, with_scalars)} {}

Ring::Buffer Ring::take_buffer(Arena& arena, bool with_scalars) const {
  // A chunk may begin anywhere in a tile.
  const uint64_t scalars = (chunk_bytes_ / G1Affine::kBytes) + ScalarsView::kTile;
  return {arena.take<std::byte>(chunk_bytes_),
          arena.take<uint32_t>(with_scalars ? ScalarsView::words_for(scalars) : 0),
          step_.stream().mark()};
}

uint32_t Ring::chunk_points(const Bases& bases) const {
  return chunk_bytes_ / bases.source().point_bytes();
}

size_t Ring::request(const Bases& bases, uint32_t first, uint32_t end, const uint8_t* scalars) {
  // Chunks of equal length, since a short one costs more for each point.
  const uint32_t count = (end - first + chunk_points(bases) - 1) / chunk_points(bases);
  for (uint32_t left = count; left > 0; --left) {
    const uint32_t points = (end - first) / left;
    chunks_.push_back({&bases, first, points, scalars, std::nullopt});
    if (scalars != nullptr) {
      scalars += sizeof(uint32_t) *
                 (ScalarsView::words_before(first + points) - ScalarsView::words_before(first));
    }
    first += points;
  }
  return count;
}

void Ring::start_copies() {
  Stream& copies = step_.device().copies();
  for (size_t place = 0; place < std::min(chunks_.size(), buffers_.size()); ++place) {
    Chunk& chunk = chunks_[place];
    if (chunk.copied) continue;
    // Reading a file holds up the host. The device must have the chunk before to work on meanwhile.
    if (place > 0 && !chunk.bases->is_pinned(chunk.first, chunk.count)) return;
    copies.wait_for(buffer(place).vacated);
    const uint64_t scalar_bytes =
        chunk.scalars != nullptr
            ? ScalarsView::bytes_of_tiles(chunk.first, chunk.first + chunk.count)
            : 0;
    step_.timed(copies, Phase::kUpload, chunk.bases->source().bytes(chunk.count) + scalar_bytes,
                [&] {
                  if (scalar_bytes > 0)
                    copies.copy(buffer(place).scalars, chunk.scalars, scalar_bytes);
                  chunk.bases->copy(step_, copies, chunk.first, chunk.count, buffer(place).data);
                });
    chunk.copied = copies.mark();
  }
}

ScalarsView Ring::scalars() const {
  const Chunk& chunk = chunks_.front();
  return {buffers_[taken_ % buffers_.size()].scalars - ScalarsView::words_before(chunk.first),
          chunk.first + chunk.count};
}

size_t Ring::copies_started() const {
  return std::ranges::find_if(chunks_, [](const Chunk& chunk) { return !chunk.copied; }) -
         chunks_.begin();
}

bool Ring::arrives_before(const Event& event) const {
  const std::optional<Event>& copied = chunks_.front().copied;
  while (copied && !copied->happened()) {
    if (event.happened()) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return copied.has_value();
}

void Ring::take(const std::function<void(const Run&)>& use) {
  start_copies();
  const Chunk& chunk = chunks_.front();
  Buffer& holder = buffer(0);
  if (chunk.copied) step_.stream().wait_for(*chunk.copied);
  enqueue_decode(step_.stream(), holder.data, chunk.count, chunk.bases->source().point_bytes());
  step_.unpaced([&] { use({holder.data, chunk.first, chunk.count}); });
  holder.vacated = step_.stream().mark();
  chunks_.pop_front();
  ++taken_;
  start_copies();
}

}  // namespace filprove::cuda
