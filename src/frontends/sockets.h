// The daemon's listening sockets: made here, or inherited from systemd or from the daemon that this
// one replaces. An inherited socket keeps its queue of connections, so no client is turned away.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "frontends/address.h"

namespace filprove::frontends {

// Who may connect to a Unix socket.
struct SocketAccess {
  std::string group;  // a name or number; empty leaves the process's
  unsigned mode = 0660;
};

// What a front end accepts connections from. It stays valid as long as its Sockets.
struct Listening {
  Address address;  // with the port that the system picked, if it was 0
  // One for each address of a host name. They do not block, and other processes may share them, so
  // shutdown() must never be called on one.
  std::vector<int> descriptors;
  bool is_elsewhere = false;  // systemd passed a socket for the role, on another address
};

// A listening socket on its way from one process to another.
struct SharedSocket {
  Descriptor descriptor;
  std::string role;
  bool from_systemd = false;  // then its file is systemd's, and it serves its role on any address
};

// All methods are safe from any thread.
class Sockets {
 public:
  static constexpr std::string_view kRpc = "rpc";

  Sockets() = default;
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  // Removes the files of its Unix sockets, unless they have become another's.
  ~Sockets();

  // Offers sockets to listen(). Their files are left alone until take_over().
  void inherit(std::vector<SharedSocket> sockets);
  // Closes the inherited sockets that nobody asked for, and looks after the files of the others.
  void take_over();

  // `role` names the front end, as FileDescriptorName does in a systemd socket unit. Throws
  // kMachine if it cannot listen, and kUsage for an unknown group.
  Listening listen(std::string_view role, const Address& address, const SocketAccess& access = {});
  // The address of the socket with this role.
  [[nodiscard]] Address address_of(std::string_view role) const;

  // Copies of all sockets, for a successor.
  [[nodiscard]] std::vector<SharedSocket> share() const;
  // Leaves the sockets' files to a successor.
  void hand_over();
  // Once nobody accepts on them: stops listening, so that the next daemon can.
  void close();

  // Makes again a socket whose file has gone. Call about once a second.
  void mend();
  // Empty, or why clients cannot reach one of the sockets.
  [[nodiscard]] std::string problem() const;

 private:
  struct Held : SharedSocket {
    Address address;
    SocketAccess access;
    std::pair<uint64_t, uint64_t> file{};  // device and inode, if the file is ours to look after
    std::string problem;
  };

  std::vector<SharedSocket> claim(std::string_view role, const Address& address);

  mutable std::mutex mutex_;
  std::vector<SharedSocket> inherited_;
  std::list<Held> held_;
};

// Throws as Sockets::listen would, but makes nothing, and does not mind that the address is in use.
void check_listening(const Address& address, const SocketAccess& access = {});

// The same for all spellings of one address, and at most 90 bytes. Throws kMachine.
std::string canonical_name(const Address& address);

}  // namespace filprove::frontends
