#include "frontends/lotus/call_file.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/file_lock.h"
#include "base/text.h"
#include "frontends/lotus/messages.h"

namespace filprove::frontends::lotus {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kFormat = 1;
constexpr const char* kExtension = ".call";
// A file gets its name only when it is locked and written.
constexpr const char* kDraftExtension = ".draft";
constexpr const char* kRequestExtension = ".request";
constexpr const char* kRetryExtension = ".retry";
constexpr std::string_view kRequestHeader = "{\"format\":1}\n";
constexpr time_t kDraftLifeSeconds = 3600;

std::optional<CallResult> parse_result(std::string line) {
  try {
    const JsonObject fields = JsonText::of(line, "result").object();
    if (const auto proof = fields.find("proof")) return CallResult{proof->base64_bytes()};
    return CallResult{"", fields["code"].integer(), fields["message"].string()};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Call Call::parse(std::string uuid, std::string_view text) {
  std::string line(text.substr(0, text.find('\n')));
  const JsonObject fields = JsonText::of(line, "call").object();
  if (const JsonText format = fields["format"]; format.integer() != kFormat) {
    format.reject("is ", format.integer(), ", and this version reads only ", kFormat);
  }
  const std::string task = fields["task"].string();
  if (task != "c2" && task != "pr2") fields["task"].reject("is neither c2 nor pr2");
  return {std::move(uuid), Task::named(task).kind, fields["miner"].integer(),
          fields["sector"].integer(), parse_result(std::string(text.substr(line.size())))};
}

CallFile CallFile::create(const fs::path& folder, const Call& call) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const fs::path draft = folder / (call.uuid + kDraftExtension);
  CallFile made;
  made.path_ = folder / (call.uuid + kExtension);
  made.file_ =
      Descriptor(open(draft.c_str(), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!made.file_ || !try_lock_file(made.file_.get())) {
    fail(Fault::kMachine, "cannot write into ", folder.string(), ": ", system_reason());
  }
  made.append(concat(R"({"format":)", kFormat, R"(,"task":")", Task::of(call.kind).name,
                     R"(","miner":)", call.miner, R"(,"sector":)", call.sector, '}'));
  if (rename(draft.c_str(), made.path_.c_str()) != 0) {
    fail(Fault::kMachine, "cannot write ", made.path_.string(), ": ", system_reason());
  }
  fsync(Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return made;
}

std::optional<std::pair<CallFile, Call>> CallFile::adopt(const fs::path& path) {
  struct stat status{};
  if (path.extension() == kDraftExtension && stat(path.c_str(), &status) == 0 &&
      time(nullptr) - status.st_mtime > kDraftLifeSeconds) {
    unlink(path.c_str());
  }
  if (path.extension() != kExtension) return std::nullopt;
  CallFile found;
  found.path_ = path;
  found.file_ = Descriptor(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  if (!found.file_ && errno != ENOENT) fail(Fault::kMachine, system_reason());
  // Its owner may have removed it between our opening and locking it.
  if (!found.file_ || !try_lock_file(found.file_.get()) || fstat(found.file_.get(), &status) != 0 ||
      status.st_nlink == 0) {
    return std::nullopt;
  }
  return std::pair(std::move(found), Call::parse(path.stem(), read_file(path)));
}

// It is not flushed: if the host loses power, the call fails as a restart.
void CallFile::keep_request(std::string_view body) const {
  const fs::path path = sibling(kRequestExtension);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  const auto write = [&](uint64_t offset, std::string_view text) {
    return write_all(file.get(), offset,
                     {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
  };
  if (file && write(0, kRequestHeader) && write(kRequestHeader.size(), body)) return;
  const std::string reason = system_reason();
  remove_request();
  fail(Fault::kMachine, "cannot write ", path.string(), ": ", reason);
}

uint64_t CallFile::request_bytes() const {
  std::error_code error;
  const uint64_t bytes = fs::file_size(sibling(kRequestExtension), error);
  return error ? 0 : bytes;
}

std::string CallFile::read_request() const {
  const fs::path path = sibling(kRequestExtension);
  std::string text = read_file(path);
  if (!text.starts_with(kRequestHeader)) fail(Fault::kInput, path.string(), " is not of format 1");
  text.erase(0, kRequestHeader.size());
  return text;
}

void CallFile::set_retrying(bool is_retrying) const {
  std::error_code ignored;
  fs::rename(sibling(is_retrying ? kRequestExtension : kRetryExtension),
             sibling(is_retrying ? kRetryExtension : kRequestExtension), ignored);
}

fs::path CallFile::sibling(const char* extension) const {
  return fs::path(path_).replace_extension(extension);
}

void CallFile::remove_request() const {
  for (const char* extension : {kRequestExtension, kRetryExtension}) {
    unlink(sibling(extension).c_str());
  }
}

void CallFile::add(const CallResult& result) const {
  // First, so that a full disk has room for the result.
  remove_request();
  append(result.proof.empty() ? concat(R"({"code":)", result.code, R"(,"message":)",
                                       json_string(result.message), '}')
                              : concat(R"({"proof":)", json_bytes(result.proof), '}'));
}

void CallFile::remove() const {
  remove_request();
  unlink(path_.c_str());
}

void CallFile::append(const std::string& line) const {
  const std::string text = line + '\n';
  errno = ENOSPC;  // a short write sets none
  if (write(file_.get(), text.data(), text.size()) != std::ssize(text) ||
      fdatasync(file_.get()) != 0) {
    fail(Fault::kMachine, "cannot write ", path_.string(), ": ", system_reason());
  }
}

}  // namespace filprove::frontends::lotus
