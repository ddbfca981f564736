// The one exception type. Its message is a sentence for the operator that names the cause. Code
// that must decide something asks the other members, and never reads the message.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace filprove {

// Whose fault an error is. It decides the exit status and the RPC status.
enum class Fault : uint8_t {
  kInput,      // a malformed request, or one that is not true
  kUsage,      // a wrong flag or setting
  kKey,        // a missing, short, mismatched or corrupt parameter file
  kResource,   // a memory or queue limit is too small for the work
  kDevice,     // a GPU failed; it must not be used again
  kMachine,    // files, sockets or the operating system
  kCancelled,  // nobody waits for the result any more
};

// What went wrong, where the fault alone does not tell what to do next. base/cause.h has the
// values.
enum class Cause : uint8_t;

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : Error(fault, Cause{}, message) {}
  Error(Fault fault, Cause cause, const std::string& message)
      : std::runtime_error(message), fault_(fault), cause_(cause) {}

  [[nodiscard]] Fault fault() const { return fault_; }
  [[nodiscard]] Cause cause() const { return cause_; }
  // Whether the same request can succeed later, or on another host, with nothing mended by hand.
  [[nodiscard]] bool can_retry() const;
  // The path of the file at fault, or empty.
  [[nodiscard]] const std::string& file() const { return file_; }
  // The numbers of the sectors at fault, in a request that has several.
  [[nodiscard]] const std::vector<uint64_t>& sectors() const { return sectors_; }

  [[nodiscard]] Error about_file(std::string path) const;
  [[nodiscard]] Error about_sectors(std::vector<uint64_t> numbers) const;
  // The same error, with `context` before its message.
  [[nodiscard]] Error prefixed(const std::string& context) const;

 private:
  Fault fault_;
  Cause cause_;
  std::string file_;
  std::vector<uint64_t> sectors_;
};

// The exception being handled, whatever its type.
Error current_error();

// Concatenates the arguments, each formatted by operator<<.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(Fault fault, const Parts&... parts) {
  throw Error(fault, concat(parts...));
}

template <class... Parts>
[[noreturn]] void fail(Fault fault, Cause cause, const Parts&... parts) {
  throw Error(fault, cause, concat(parts...));
}

// For what a file holds. The message starts with `path`.
template <class... Parts>
[[noreturn]] void fail_file(Fault fault, const std::string& path, const Parts&... parts) {
  throw Error(fault, concat(path, parts...)).about_file(path);
}

}  // namespace filprove
