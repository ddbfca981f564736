#include "keys/fetch/partial_download.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "keys/listing.h"

namespace filprove::keys {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "fpfetch1";

fs::path partial_path(const fs::path& target, uint64_t length) {
  return download_folder(target) / std::to_string(length);
}

// Follows no link: the usual key folder is under /var/tmp, where anyone may have left one.
int open_in_own_folder(const fs::path& path) {
  const fs::path folder = path.parent_path();
  if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) return -1;
  const Descriptor parent(open(folder.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!parent) return -1;
  return openat(parent.get(), path.filename().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                0644);
}

// Those of the target's unfinished downloads. It follows no link either.
std::vector<uint64_t> lengths_begun(const fs::path& target) {
  std::vector<uint64_t> lengths;
  std::error_code ignored;
  if (is_symlink(download_folder(target), ignored)) return lengths;
  for (const auto& entry : fs::directory_iterator(download_folder(target), ignored)) {
    if (const auto length = whole_number<uint64_t>(entry.path().filename().string())) {
      lengths.push_back(*length);
    }
  }
  return lengths;
}

}  // namespace

uint64_t PartialDownload::bytes_to_allocate(const fs::path& target, uint64_t length) {
  struct stat status{};
  if (lstat(partial_path(target, length).c_str(), &status) != 0) return length;
  return length - std::min<uint64_t>(length, status.st_blocks * 512);
}

uint64_t PartialDownload::bytes_held(const fs::path& target) {
  uint64_t bytes = 0;
  for (const uint64_t length : lengths_begun(target)) {
    bytes += length - bytes_to_allocate(target, length);
  }
  return bytes;
}

void PartialDownload::remove_others(const fs::path& target, const std::set<uint64_t>& lengths) {
  for (const uint64_t length : lengths_begun(target)) {
    if (!lengths.contains(length)) unlink(partial_path(target, length).c_str());
  }
}

void PartialDownload::remove_all(const fs::path& target) {
  std::error_code ignored;
  fs::remove_all(download_folder(target), ignored);
}

PartialDownload::PartialDownload(fs::path target, uint64_t length)
    : target_(std::move(target)),
      path_(partial_path(target_, length)),
      length_(length),
      piece_bytes_(std::clamp(length / 64, kMiB, 64 * kMiB)),
      filled_((length + piece_bytes_ - 1) / piece_bytes_),
      descriptor_(open_in_own_folder(path_)) {
  check(descriptor_ >= 0);
  if (resume()) return;
  try {
    std::ranges::fill(filled_, 0);
    check(ftruncate(descriptor_, 0) == 0);
    write_at(length_, kMagic.data(), kMagic.size());
    save_progress(0, pieces());
  } catch (const Error&) {
    close_file();
    throw;
  }
}

PartialDownload::~PartialDownload() {
  try {
    if (!finished_) save_progress(0, pieces());
  } catch (const Error& error) {
    log_warn(concat("some of the download will be fetched again: ", error.what()));
  }
  close_file();
}

void PartialDownload::close_file() const {
  close(descriptor_);
  if (arrived_ == 0) unlink(path_.c_str());
  rmdir(path_.parent_path().c_str());  // only if it is empty
}

bool PartialDownload::resume() {
  const auto read_at = [&](uint64_t offset, void* bytes, size_t count) {
    return pread(descriptor_, bytes, count, static_cast<off_t>(offset)) ==
           static_cast<ssize_t>(count);
  };
  // It was stopped while its digest was being checked.
  const bool is_whole = lseek(descriptor_, 0, SEEK_END) == static_cast<off_t>(length_);
  std::string magic(kMagic.size(), '\0');
  if (!is_whole &&
      !(read_at(length_, magic.data(), magic.size()) && magic == kMagic &&
        read_at(length_ + magic.size(), filled_.data(), std::span(filled_).size_bytes()))) {
    return false;
  }
  uint64_t arrived = 0;
  for (size_t piece = 0; piece < pieces(); ++piece) {
    const uint64_t size = missing(piece).end - (piece * piece_bytes_);
    if (is_whole) filled_[piece] = size;
    if (filled_[piece] > size) return false;
    arrived += filled_[piece];
  }
  arrived_ = arrived;
  finished_ = is_whole;
  return true;
}

PartialDownload::Range PartialDownload::missing(size_t piece) const {
  const uint64_t start = piece * piece_bytes_;
  return {start + filled_[piece], std::min(start + piece_bytes_, length_)};
}

void PartialDownload::write(uint64_t offset, std::span<const uint8_t> bytes) {
  const uint64_t end = offset + bytes.size();
  for (size_t piece = offset / piece_bytes_; piece * piece_bytes_ < end; ++piece) {
    const Range gap = missing(piece);
    const uint64_t stop = std::min(gap.end, end);
    if (gap.first >= stop) continue;
    write_at(gap.first, &bytes[gap.first - offset], stop - gap.first);
    filled_[piece] += stop - gap.first;
    arrived_ += stop - gap.first;
    if (stop == gap.end) save_progress(piece, 1);
  }
}

const fs::path& PartialDownload::finish() {
  finished_ = true;
  // Keys are public, and the daemon runs as another user than the one who fetches them.
  std::ignore = fchmod(descriptor_, 0644);
  check(ftruncate(descriptor_, static_cast<off_t>(length_)) == 0 && fsync(descriptor_) == 0);
  return path_;
}

void PartialDownload::commit() { check(rename(path_.c_str(), target_.c_str()) == 0); }

void PartialDownload::discard() { check(unlink(path_.c_str()) == 0); }

void PartialDownload::write_at(uint64_t offset, const void* bytes, size_t count) const {
  check(write_all(descriptor_, offset, {static_cast<const uint8_t*>(bytes), count}));
}

// The bytes reach the disk before the record of them, so a power cut costs only the open pieces.
void PartialDownload::save_progress(size_t first_piece, size_t count) const {
  check(fdatasync(descriptor_) == 0);
  write_at(length_ + kMagic.size() + (first_piece * sizeof(uint32_t)), &filled_[first_piece],
           count * sizeof(uint32_t));
}

void PartialDownload::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = system_reason();
  fail(Fault::kMachine, "cannot write ", path_.string(), ": ", cause);
}

}  // namespace filprove::keys
