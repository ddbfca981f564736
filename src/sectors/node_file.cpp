#include "sectors/node_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/file.h"
#include "math/modulus.h"

namespace filprove::sectors {
namespace {

[[noreturn]] void fail_on(Fault fault, std::string_view verb, const std::string& name) {
  const int code = errno;
  // These say nothing about the file.
  if (code == EMFILE || code == ENFILE || code == ENOMEM) fault = Fault::kMachine;
  throw Error(fault, Cause::kSystemCall,
              concat("cannot ", verb, ' ', name, ": ", system_reason(code)))
      .about_file(name);
}

struct stat status_of(const NodeFile& file) {
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_on(Fault::kInput, "read", file.name());
  return status;
}

// Writes to one file take turns, and a RAM disk is no faster than that one thread's copy. Copies
// into a mapping run side by side. The kernel makes them, so a full disk gives false and no SIGBUS.
bool write_mapped(int descriptor, uint64_t offset, std::span<const uint8_t> bytes) {
  void* const pages =
      mmap(nullptr, bytes.size(), PROT_WRITE, MAP_SHARED, descriptor, static_cast<off_t>(offset));
  if (pages == MAP_FAILED) return false;
  const iovec to{pages, bytes.size()};
  const iovec from{const_cast<uint8_t*>(bytes.data()), bytes.size()};
  const ssize_t copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  munmap(pages, bytes.size());
  return std::cmp_equal(copied, bytes.size());
}

}  // namespace

NodeFile::NodeFile(Descriptor descriptor, std::string name)
    : descriptor_(std::move(descriptor)), name_(std::move(name)) {
  if (!S_ISREG(status_of(*this).st_mode)) fail_file(Fault::kInput, name_, " is not a regular file");
  struct statfs system{};
  is_in_memory_ = fstatfs(descriptor_.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

NodeFile NodeFile::to_read(const std::filesystem::path& path) {
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) fail_on(Fault::kInput, "open", path);
  return {std::move(descriptor), path};
}

NodeFile NodeFile::to_write(const std::filesystem::path& path) {
  Descriptor descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!descriptor) fail_on(Fault::kMachine, "write", path);
  return {std::move(descriptor), path};
}

NodeFile NodeFile::in_memory(std::string name) {
  Descriptor descriptor(static_cast<int>(syscall(SYS_memfd_create, "filprove", 0)));
  if (!descriptor) fail_on(Fault::kMachine, "create", name);
  return {std::move(descriptor), std::move(name)};
}

uint64_t NodeFile::bytes() const { return status_of(*this).st_size; }

bool NodeFile::is_same_file(const NodeFile& other) const {
  const struct stat a = status_of(*this);
  const struct stat b = status_of(other);
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void NodeFile::require_length(uint64_t nodes) const {
  const uint64_t wanted = nodes * sizeof(Node);
  if (bytes() == wanted) return;
  fail_file(Fault::kInput, name_, bytes() < wanted ? " is too short" : " is too long", ": it has ",
            bytes(), " bytes, and a sector of this size needs ", wanted);
}

void NodeFile::read(uint64_t first, std::span<Node> out) const {
  uint64_t offset = first * sizeof(Node);
  for (std::span<std::byte> left = std::as_writable_bytes(out); !left.empty();) {
    const ssize_t count = pread(descriptor(), left.data(), left.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on(Fault::kInput, "read", name_);
    if (count == 0) fail_file(Fault::kInput, name_, " is too short: it ends at byte ", bytes());
    offset += count;
    left = left.subspan(count);
  }
}

void NodeFile::read_elements(uint64_t first, std::span<Node> out) const {
  read(first, out);
  uint64_t highest = 0;
  for (const Node& node : out) highest = std::max(highest, node.back());
  if (highest < kModulus.back()) return;
  const auto bad = std::ranges::find_if_not(out, [](const Node& node) { return is_reduced(node); });
  if (bad == out.end()) return;
  fail_file(Fault::kInput, name_, " is damaged: the node at byte ",
            (first + (bad - out.begin())) * sizeof(Node), " is not a field element");
}

Fr NodeFile::element(uint64_t position) const {
  Node node;
  read_elements(position, {&node, 1});
  return Fr::from_limbs(node);
}

bool NodeFile::set_direct(bool direct) const {
  direct = direct && !is_in_memory_;
  const int flags = fcntl(descriptor(), F_GETFL) & ~O_DIRECT;
  return fcntl(descriptor(), F_SETFL, direct ? flags | O_DIRECT : flags) == 0 && direct;
}

void NodeFile::reserve(uint64_t nodes) const {
  const auto length = static_cast<off_t>(nodes * sizeof(Node));
  if (ftruncate(descriptor(), length) != 0) fail_to_write();
  // A RAM disk would take all its pages here, on one thread.
  if (is_in_memory_) return;
  if (fallocate(descriptor(), 0, 0, length) != 0 && (errno == ENOSPC || errno == EDQUOT)) {
    fail_to_write();
  }
}

void NodeFile::write(uint64_t first, std::span<const Node> nodes) const {
  const uint64_t offset = first * sizeof(Node);
  const std::span bytes(reinterpret_cast<const uint8_t*>(nodes.data()), nodes.size_bytes());
  if (is_in_memory_ && bytes.size() >= kMiB && write_mapped(descriptor(), offset, bytes)) return;
  if (!write_all(descriptor(), offset, bytes)) fail_to_write();
  if (bytes.size() < kMiB || is_in_memory_) return;
  const auto start = static_cast<off_t>(offset);
  const auto length = static_cast<off_t>(bytes.size());
  constexpr unsigned kWriteAndWait =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  // An error is reported only once, so flush() would not see it.
  if (sync_file_range(descriptor(), start, length, kWriteAndWait) != 0 && errno != ENOSYS) {
    fail_to_write();
  }
  posix_fadvise(descriptor(), start, length, POSIX_FADV_DONTNEED);
}

void NodeFile::flush() const {
  if (fsync(descriptor()) != 0) fail_to_write();
}

void NodeFile::fail_to_write() const { fail_on(Fault::kMachine, "write", name_); }

}  // namespace filprove::sectors
