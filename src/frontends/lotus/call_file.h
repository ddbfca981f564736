// What the daemon owes the miner, on disk: one file for each sealing call, from the moment it is
// accepted until the miner has its result. Lotus never times a call out, so none may be forgotten.
//
// UUID.call, format 1, has one or two lines of JSON:
//   {"format":1,"task":"c2","miner":1000,"sector":7}
//   {"proof":BASE64} or {"code":101,"message":TEXT}
// The daemon that looks after a call holds a lock on that file. Two daemons share the folder while
// one replaces the other.
//
// Until there is a result, UUID.request lets any daemon make the proof. Format 1 has the line
// {"format":1}, and then the call as the miner sent it. It is named UUID.retry while a daemon that
// has adopted it proves it, so that a request which crashes daemons is not tried for ever.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "filecoin/request.h"

namespace filprove::frontends::lotus {

struct CallResult {
  // Lotus's error codes.
  static constexpr uint64_t kFailed = 0;
  static constexpr uint64_t kTemporary = 100;
  static constexpr uint64_t kRestarted = 101;

  std::string proof;  // empty on an error
  uint64_t code = kFailed;
  std::string message;
};

struct Call {
  // Throws kInput unless `text` begins with a whole first line. A torn second line is no result.
  static Call parse(std::string uuid, std::string_view text);

  std::string uuid;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  uint64_t miner = 0;
  uint64_t sector = 0;
  std::optional<CallResult> result;
};

// What writes throws kMachine.
class CallFile {
 public:
  static CallFile create(const std::filesystem::path& folder, const Call& call);
  // Takes over a call that no daemon looks after. Nothing if the file is not that. Throws if it
  // cannot be read.
  static std::optional<std::pair<CallFile, Call>> adopt(const std::filesystem::path& path);

  void keep_request(std::string_view body) const;
  // 0 if none is kept.
  [[nodiscard]] uint64_t request_bytes() const;
  // Throws kInput.
  [[nodiscard]] std::string read_request() const;
  void set_retrying(bool is_retrying) const;

  // Also removes the request.
  void add(const CallResult& result) const;
  void remove() const;

 private:
  void append(const std::string& line) const;
  [[nodiscard]] std::filesystem::path sibling(const char* extension) const;
  void remove_request() const;

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace filprove::frontends::lotus
