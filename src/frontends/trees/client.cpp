#include "frontends/trees/client.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cause.h"
#include "base/log.h"
#include "base/pause.h"
#include "frontends/trees/wire.h"

namespace filprove::frontends::trees {
namespace {

// Empty, with errno set, if it cannot.
Descriptor connect_to(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().copy(address.sun_path, sizeof address.sun_path) == sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return {};
  }
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return {};
  return connection;
}

// A full disk or a failed check would only happen again.
bool may_pass(const Error& error) {
  const bool is_plain = error.cause() == Cause::kOther || error.cause() == Cause::kSystemCall;
  return error.can_retry() && !(error.fault() == Fault::kMachine && is_plain);
}

sectors::Roots try_once(const Client& client, const sectors::Job& job, Work& work,
                        Clock::time_point& heard) {
  const Descriptor connection = connect_to(client.socket);
  if (!connection || !send_request(connection.get(), job, client.caller)) {
    const int code = errno;
    fail(Fault::kMachine, code == EACCES ? Cause::kSystemCall : Cause::kStopping,
         "cannot reach the daemon at ", client.socket.string(), ": ", system_reason(code));
  }
  Inbox inbox;
  do {
    while (std::optional<Reply> reply = inbox.take_reply()) {
      if (const auto* roots = std::get_if<sectors::Roots>(&*reply)) return *roots;
      if (const auto* error = std::get_if<Error>(&*reply)) throw Error(*error);
      const auto& progress = std::get<Progress>(*reply);
      work.progress(progress.task, progress.done, progress.total);
      heard = Clock::now();
    }
    work.checkpoint();
    pollfd readable{connection.get(), POLLIN};
    poll(&readable, 1, 50);
  } while (inbox.receive(connection.get()));
  fail(Fault::kMachine, Cause::kStopping, "the daemon went away before the trees were built");
}

}  // namespace

std::string Client::problem() const { return connect_to(socket) ? "" : system_reason(); }

sectors::Roots Client::build(const sectors::Job& job, Work& work) const {
  std::string last_reason;
  for (Clock::time_point heard = Clock::now();; pause_for(std::chrono::seconds(1), work)) {
    try {
      return try_once(*this, job, work, heard);
    } catch (const Error& error) {
      if (!may_pass(error) || Clock::now() - heard > patience) throw;
      if (std::exchange(last_reason, error.what()) != error.what()) {
        log_warn("waiting for the daemon",
                 {{"sector", job.replica.name()}, {"reason", last_reason}});
      }
    }
  }
}

}  // namespace filprove::frontends::trees
