#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <system_error>

#include "base/cause.h"
#include "base/descriptor.h"
#include "base/file_lock.h"
#include "base/slow_reads.h"

namespace filprove {
namespace {

[[noreturn]] void fail_on(Fault fault, std::string_view verb, const std::filesystem::path& path,
                          int code = errno) {
  throw Error(fault, Cause::kSystemCall,
              concat("cannot ", verb, " ", path.string(), ": ", system_reason(code)))
      .about_file(path);
}

// pwrite holds a lock on the file while it copies; writes through mappings run side by side.
// Faulting the pages in first turns a full disk into a false return instead of a signal.
bool write_mapped(int descriptor, uint64_t offset, std::span<const uint8_t> bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE; before Linux 5.14 it only fails
  const uint64_t slack = offset % sysconf(_SC_PAGESIZE);
  const size_t length = slack + bytes.size();
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                     static_cast<off_t>(offset - slack));
  if (pages == MAP_FAILED) return false;
  const bool ready = madvise(pages, length, kPopulateWrite) == 0;
  if (ready) std::memcpy(static_cast<uint8_t*>(pages) + slack, bytes.data(), bytes.size());
  munmap(pages, length);
  return ready;
}

}  // namespace

InputFile::InputFile(std::filesystem::path path, Fault fault)
    : path_(std::move(path)),
      fault_(fault),
      descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_on(fault_, "open", path_);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail_file(fault_, path_.string(), " is not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(uint64_t offset, std::span<uint8_t> out) const {
  const ReadInProgress mark(path_);
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on(fault_, "read", path_);
    if (count == 0)
      fail_file(fault_, path_.string(), " is too short: it ends before byte ", offset + 1);
    offset += count;
    out = out.subspan(count);
  }
}

OutputFile::OutputFile(std::filesystem::path path, IfExists if_exists)
    : path_(std::move(path)), if_exists_(if_exists) {
  if (if_exists_ == IfExists::kFail && std::filesystem::exists(path_)) {
    fail(Fault::kUsage, path_.string(), " exists and will not be overwritten");
  }
  static std::atomic<unsigned> serial;
  temporary_ = concat(path_.string(), ".", getpid(), "-", serial++, ".partial");
  descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_on(Fault::kMachine, "create", path_);
  // It only keeps the file from being taken for one that a killed process left.
  try_lock_file(descriptor_);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  unlink(temporary_.c_str());
}

void OutputFile::resize(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) {
    fail_on(Fault::kMachine, "write", path_);
  }
  size_ = size;
}

void OutputFile::write(uint64_t offset, std::span<const uint8_t> bytes) const {
  constexpr size_t kWorthMapping = 1 << 20;
  if (bytes.size() >= kWorthMapping && offset + bytes.size() <= size_ &&
      write_mapped(descriptor_, offset, bytes)) {
    return;
  }
  if (!write_all(descriptor_, offset, bytes)) fail_on(Fault::kMachine, "write", path_);
}

void OutputFile::commit() {
  if (fsync(descriptor_) != 0) fail_on(Fault::kMachine, "write", path_);
  // Unlike rename, link refuses to replace a file.
  const int result = if_exists_ == IfExists::kReplace ? rename(temporary_.c_str(), path_.c_str())
                                                      : link(temporary_.c_str(), path_.c_str());
  if (result != 0) fail_on(Fault::kMachine, "create", path_);
}

bool write_all(int descriptor, uint64_t offset, std::span<const uint8_t> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail_on(Fault::kInput, "open", path);
  const auto admit = [&](uint64_t bytes) {
    // The largest valid input is a C1 indented by four spaces, at about 700 MB.
    constexpr uint64_t kMaxBytes = uint64_t{768} << 20;
    if (bytes > kMaxBytes) {
      fail(Fault::kInput, path.string(), " is past the limit of ", kMaxBytes, " bytes for a file");
    }
    return bytes;
  };
  std::string contents;
  std::array<char, 1 << 16> buffer{};
  std::error_code not_regular;
  const uint64_t size = std::filesystem::file_size(path, not_regular);
  // A pipe's size is unknown. Doubling from three buffers lands exactly on the limit.
  contents.reserve(not_regular ? 3 * buffer.size() : admit(size));
  while (stream.read(buffer.data(), buffer.size()) || stream.gcount() > 0) {
    admit(contents.size() + stream.gcount());
    contents.append(buffer.data(), stream.gcount());
  }
  if (stream.bad()) fail_on(Fault::kInput, "read", path);
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view contents,
                std::optional<std::filesystem::perms> permissions) {
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    std::ofstream stream(path, std::ios::binary);
    if (!(stream << contents << std::flush)) fail_on(Fault::kMachine, "write", path);
    return;
  }
  OutputFile file(path, OutputFile::IfExists::kReplace);
  if (permissions) std::filesystem::permissions(file.temporary_path(), *permissions);
  file.write(0, {reinterpret_cast<const uint8_t*>(contents.data()), contents.size()});
  file.commit();
}

}  // namespace filprove
