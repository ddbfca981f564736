#include "groth16/derivation/checkpoint.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "groth16/derived_file.h"
#include "groth16/derived_key.h"
#include "groth16/key_format.h"

namespace filprove::groth16::derivation {
namespace {

constexpr std::string_view kMagic = "filprove-partial";
constexpr uint64_t kChecksumBytes = 32;

std::span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

std::string read_text(const InputFile& file, uint64_t offset, size_t length) {
  std::string text(length, '\0');
  file.read(offset, {reinterpret_cast<uint8_t*>(text.data()), length});
  return text;
}

std::string header(const ProvingKey& plain, uint32_t version) {
  const auto count = encode_count(version);
  std::string text =
      concat(kMagic, std::string(count.begin(), count.end()), key_digest(plain.vk.encode()));
  text.resize(kDerivedHeaderBytes);
  return text;
}

}  // namespace

uint32_t Checkpoint::version_to_make(const std::filesystem::path& derived,
                                     const ProvingKey& plain) {
  // A checkpoint that is being committed has another magic, and the same version and digest.
  constexpr size_t kVersionAndDigest = 36;
  std::string found(kVersionAndDigest, '\0');
  std::ifstream(checkpoint_path(derived))
      .seekg(kMagic.size())
      .read(found.data(), kVersionAndDigest);
  const bool is_first = found == header(plain, 1).substr(kMagic.size(), kVersionAndDigest);
  return is_first ? 1 : newest_derived_version(*plain.circuit);
}

Checkpoint::Checkpoint(std::filesystem::path derived, const ProvingKey& plain, const Plan& plan,
                       Work& work)
    : derived_(std::move(derived)),
      path_(checkpoint_path(derived_)),
      plain_(plain),
      version_(plan.version()),
      checksums_at_(plan.end()),
      bytes_(checksums_at_ + (kChecksumBytes * plan.pieces())) {
  if (std::error_code unknown; is_directory(derived_, unknown)) {
    fail(Fault::kUsage, derived_.string(), " is a folder, not a file");
  }
  try {
    lock();
    if (!resume(work)) {
      holds_work_ = false;
      resize(0);
      resize(bytes_);
      write_at(0, bytes_of(header(plain_, version_)));
    }
    // Also on resuming: a copy of the file may have holes.
    if (!is_sealed_) reserve(work);
    file_.emplace(path_, Fault::kMachine);
  } catch (...) {
    close();
    throw;
  }
}

Checkpoint::~Checkpoint() { close(); }

void Checkpoint::close() {
  if (!holds_work_) unlink(path_.c_str());
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Checkpoint::lock() {
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor_ < 0) fail_to("create");
  const bool locked = try_lock_file(descriptor_);
  if (!locked && errno != EAGAIN) fail_to("lock");
  if (!locked || !still_has_name(descriptor_, path_)) {
    fail(Fault::kMachine, "another process is deriving ", derived_.string());
  }
}

bool Checkpoint::resume(Work& work) {
  const InputFile found(path_, Fault::kMachine);
  if (found.size() == 0) return false;
  const uint64_t key_bytes = derived_file_bytes(*plain_.circuit, version_);
  if (found.size() >= key_bytes) {
    const std::string head = read_text(found, 0, kDerivedHeaderBytes);
    if (head == header(plain_, version_) && found.size() == bytes_) return true;
    is_sealed_ =
        head.starts_with(kDerivedMagic) && head == derived_header(found, plain_, version_, work);
    if (is_sealed_) return true;
  }
  log_warn("starting anew: the checkpoint is damaged, or of another key or format version",
           {{"file", path_.string()}});
  return false;
}

void Checkpoint::reserve(Work& work) {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_to("read");
  const uint64_t held = uint64_t{512} * status.st_blocks;
  if (held >= bytes_) return;
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(path_, unknown);
  if (!unknown && space.capacity > 0 && space.available + held < bytes_) {
    fail(Fault::kMachine, "deriving the key needs ", format_size(bytes_), " of disk, of which ",
         format_size(derived_file_bytes(*plain_.circuit, version_)), " stay, but ",
         absolute(path_).parent_path().string(), " has only ", format_size(space.available + held),
         " free");
  }
  for (uint64_t done = 0; done < bytes_; done += kGiB) {
    work.checkpoint();
    const auto length = static_cast<off_t>(std::min(kGiB, bytes_ - done));
    if (TEMP_FAILURE_RETRY(fallocate(descriptor_, 0, static_cast<off_t>(done), length)) == 0) {
      continue;
    }
    if (errno == EOPNOTSUPP) return;
    fail_to("reserve space for");
  }
}

std::optional<std::string> Checkpoint::recorded(uint32_t piece) const {
  std::string checksum =
      read_text(*file_, checksums_at_ + (kChecksumBytes * piece), kChecksumBytes);
  if (checksum == std::string(kChecksumBytes, '\0')) return {};
  return checksum;
}

void Checkpoint::write(uint32_t piece, std::span<const Run> runs, std::span<const uint8_t> points) {
  const std::string checksum = points_checksum(points);
  for (const Run& run : runs) {
    write_at(run.offset, points.first(run.bytes()));
    points = points.subspan(run.bytes());
  }
  write_at(checksums_at_ + (kChecksumBytes * piece), bytes_of(checksum));
  holds_work_ = true;
}

void Checkpoint::commit(Work& work) {
  if (!is_sealed_) write_at(0, bytes_of(derived_header(*file_, plain_, version_, work)));
  const uint64_t key_bytes = derived_file_bytes(*plain_.circuit, version_);
  resize(key_bytes);
  // In parts, so that a slow disk does not keep the work from stopping. fsync reports any error.
  constexpr uint64_t kPart = 256 * kMiB;
  for (uint64_t done = 0; done < key_bytes; done += kPart) {
    work.checkpoint();
    sync_file_range(descriptor_, static_cast<off_t>(done), kPart, SYNC_FILE_RANGE_WRITE);
  }
  if (fsync(descriptor_) != 0) fail_to("write");
  if (rename(path_.c_str(), derived_.c_str()) != 0) fail_to("rename");
}

void Checkpoint::resize(uint64_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_to("write");
}

void Checkpoint::write_at(uint64_t offset, std::span<const uint8_t> bytes) const {
  if (!write_all(descriptor_, offset, bytes)) fail_to("write");
}

void Checkpoint::fail_to(std::string_view verb) const {
  const std::string reason = system_reason();
  fail(Fault::kMachine, "cannot ", verb, " ", path_.string(), ": ", reason);
}

}  // namespace filprove::groth16::derivation
