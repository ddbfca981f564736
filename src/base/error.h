// The one exception type. Its message is a sentence for the operator that names the cause.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace filprove {

// Whose fault an error is. It decides the exit status, the RPC status and whether a job is retried.
enum class Fault : uint8_t {
  kInput,      // a malformed request, or one that is not true
  kUsage,      // a wrong flag or setting
  kKey,        // a missing, short, mismatched or corrupt parameter file
  kResource,   // a memory or queue limit is too small for the work
  kDevice,     // a GPU failed; it must not be used again
  kMachine,    // files, sockets or the operating system
  kCancelled,  // nobody waits for the result any more
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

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

}  // namespace filprove
