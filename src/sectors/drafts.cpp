#include "sectors/drafts.h"

#include "base/cause.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "base/pause.h"
#include "sectors/aux_files.h"

namespace filprove::sectors {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path) {
  fail(Fault::kMachine, Cause::kSystemCall, "cannot write ", path.string(), ": ", system_reason());
}

}  // namespace

Drafts::Drafts(std::filesystem::path folder, Work& work) : folder_(std::move(folder)) {
  const std::filesystem::path path = draft_path(kPAuxName);
  for (bool has_said = false;; pause_for(std::chrono::milliseconds(50), work)) {
    p_aux_ = NodeFile::to_write(path);
    // A file system without locks refuses for another reason.
    const bool is_taken =
        !try_lock_file(p_aux_.descriptor()) && (errno == EAGAIN || errno == EACCES);
    if (!is_taken && still_has_name(p_aux_.descriptor(), path)) return;
    if (!std::exchange(has_said, true)) {
      log_info("waiting for another run on this sector", {{"cache", folder_.string()}});
    }
  }
}

Drafts::~Drafts() {
  for (const std::string& name : names_) unlink(draft_path(name).c_str());
  if (p_aux_) unlink(draft_path(kPAuxName).c_str());
}

NodeFile Drafts::lock() const {
  return {Descriptor(fcntl(p_aux_.descriptor(), F_DUPFD_CLOEXEC, 0)), p_aux_.name()};
}

NodeFile Drafts::add(const std::string& name) {
  unlink(draft_path(name).c_str());
  names_.push_back(name);
  return NodeFile::to_write(draft_path(name));
}

void Drafts::add(const std::string& name, std::string_view contents) {
  const NodeFile file = add(name);
  const std::span bytes(reinterpret_cast<const uint8_t*>(contents.data()), contents.size());
  if (!write_all(file.descriptor(), 0, bytes)) fail_to_write(file.name());
  file.flush();
}

void Drafts::commit(std::span<const Node> p_aux) {
  p_aux_.reserve(p_aux.size());
  p_aux_.write(0, p_aux);
  p_aux_.flush();
  for (const std::string& name : names_) rename(name);
  names_.clear();
  flush_folder();
  rename(std::string(kPAuxName));
  p_aux_ = {};
  flush_folder();
}

std::filesystem::path Drafts::draft_path(std::string_view name) const {
  return folder_ / concat(name, ".partial");
}

void Drafts::rename(const std::string& name) const {
  const std::filesystem::path path = folder_ / name;
  if (::rename(draft_path(name).c_str(), path.c_str()) != 0) fail_to_write(path);
}

void Drafts::flush_folder() const {
  const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || (fsync(folder.get()) != 0 && errno != EINVAL)) fail_to_write(folder_);
}

}  // namespace filprove::sectors
