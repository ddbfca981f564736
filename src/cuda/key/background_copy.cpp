#include "cuda/key/background_copy.h"

#include "base/bytes.h"
#include "base/log.h"
#include "groth16/thread_limit.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

// One piece is read while the one before goes over the link.
void copy_points(std::span<Bases> arrays, int ordinal, uint64_t piece_bytes,
                 const std::stop_token& stop) {
  select_device(ordinal);
  std::array<HostBuffer, 2> buffers{HostBuffer(piece_bytes), HostBuffer(piece_bytes)};
  for (HostBuffer& buffer : buffers) buffer.pin(ordinal);
  Stream stream(false);
  const std::unique_ptr<Stream, void (*)(Stream*)> finisher(&stream,
                                                            [](Stream* s) { s->finish(); });
  size_t turn = 0;
  for (Bases& array : arrays) {
    const PointSource& source = array.source();
    for (uint32_t first = array.copied(); first < array.reserved() && !stop.stop_requested();) {
      const auto count = static_cast<uint32_t>(
          std::min<uint64_t>(array.reserved() - first, piece_bytes / source.point_bytes()));
      const std::span<uint8_t> staged = buffers[turn++ % 2].bytes().first(source.bytes(count));
      for_pieces(staged.size(), kMiB, [&](size_t begin, size_t end) {
        source.read(source.bytes(first) + begin, staged.subspan(begin, end - begin));
      });
      stream.mark().wait();
      array.append_copy(stream, staged);
      first += count;
    }
  }
}

}  // namespace

BackgroundCopy::BackgroundCopy(const Device& device, std::span<Bases> arrays,
                               std::atomic<bool>& is_running) {
  is_running = true;
  try {
    thread_ = std::jthread([arrays, &is_running, ordinal = device.ordinal(),
                            tuning = device.tuning()](const std::stop_token& stop) {
      try {
        with_thread_limit(tuning, [&] { copy_points(arrays, ordinal, piece_bytes(tuning), stop); });
      } catch (const std::exception& error) {
        log_debug("a key is no longer loaded in the background", {{"reason", error.what()}});
      }
      is_running = false;
    });
  } catch (const std::system_error&) {
    is_running = false;
  }
}

uint64_t BackgroundCopy::piece_bytes(const groth16::Tuning& tuning) {
  const uint64_t usual = 48 * kMiB;
  return tuning.chunk_points > 0 ? std::min(usual, G2Affine::kBytes * tuning.chunk_points) : usual;
}

}  // namespace filprove::cuda
