#include "frontends/sockets.h"

#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace filprove::frontends {
namespace {

namespace fs = std::filesystem;

constexpr int kBacklog = 4096;
constexpr int kStream = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

// An address as the system calls take it.
struct Endpoint {
  [[nodiscard]] sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }

  Address address() {
    if (storage.ss_family == AF_UNIX) {
      return {.socket = static_cast<const char*>(reinterpret_cast<sockaddr_un&>(storage).sun_path)};
    }
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(raw(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return {.host = host.data(), .port = ntohs(port())};
  }
  // It lies at the same place for IPv4 and IPv6.
  in_port_t& port() { return reinterpret_cast<sockaddr_in&>(storage).sin_port; }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

Address bound_address(const Descriptor& socket) {
  Endpoint endpoint;
  getsockname(socket.get(), endpoint.raw(), &endpoint.size);
  return endpoint.address();
}

std::vector<Endpoint> resolve(const Address& address) {
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    fail(Fault::kMachine, "cannot listen on ", address.text(), ": ", gai_strerror(error));
  }
  std::vector<Endpoint> endpoints;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Endpoint endpoint{.size = entry->ai_addrlen};
    std::memcpy(&endpoint.storage, entry->ai_addr, entry->ai_addrlen);
    const auto is_same = [&](Endpoint& other) { return other.address() == endpoint.address(); };
    if (std::ranges::none_of(endpoints, is_same)) endpoints.push_back(endpoint);
  }
  freeaddrinfo(found);
  return endpoints;
}

// On every address of the name that this host has. 0.0.0.0 is IPv4 alone, and [::] both families.
std::vector<Descriptor> bind_tcp(const Address& address) {
  std::vector<Descriptor> sockets;
  int error = 0;
  for (Endpoint& endpoint : resolve(address)) {
    if (!sockets.empty()) endpoint.port() = htons(bound_address(sockets.front()).port);
    Descriptor fresh(socket(endpoint.storage.ss_family, kStream, 0));
    const int yes = 1;
    const int no = 0;
    if (fresh) {
      setsockopt(fresh.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      setsockopt(fresh.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    }
    if (fresh && bind(fresh.get(), endpoint.raw(), endpoint.size) == 0 &&
        listen(fresh.get(), kBacklog) == 0) {
      sockets.push_back(std::move(fresh));
    } else if (error = errno; error == EADDRINUSE) {
      fail(Fault::kMachine, "cannot listen on ", address.text(),
           ": the port is taken; --replace takes it over from a running filprove");
    }
  }
  if (sockets.empty()) {
    fail(Fault::kMachine, "cannot listen on ", address.text(), ": ",
         error == EADDRNOTAVAIL ? "the address is not this host's" : system_reason(error));
  }
  return sockets;
}

Endpoint unix_endpoint(const fs::path& path) {
  Endpoint endpoint{.size = sizeof(sockaddr_un)};
  auto& address = reinterpret_cast<sockaddr_un&>(endpoint.storage);
  address.sun_family = AF_UNIX;
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  return endpoint;
}

// Zeros if there is no such file. A bound socket keeps its inode's number from being used again.
std::pair<uint64_t, uint64_t> identity_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

// Keeps other daemons from looking at the socket's name and acting on it at the same time.
Descriptor lock_folder(const fs::path& socket) {
  Descriptor folder(open(socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Daemons hold the lock for microseconds. Some other program that holds it is not waited for.
  for (int tries = 0; folder && tries < 1000 && flock(folder.get(), LOCK_EX | LOCK_NB) != 0 &&
                      errno == EWOULDBLOCK;
       ++tries) {
    usleep(1000);
  }
  return folder;
}

[[noreturn]] void fail_in_folder(const fs::path& socket, const std::string& reason) {
  fail(Fault::kMachine, "cannot make a socket in ", socket.parent_path().string(), ": ", reason,
       "; choose another address with --listen");
}

// Whether a socket has the name. Throws if something else has.
bool has_socket(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (fs::exists(status) && !fs::is_socket(status)) {
    fail(Fault::kMachine, path.string(), " exists and is not a socket");
  }
  return fs::exists(status);
}

void remove_stale_socket(const fs::path& path) {
  if (!has_socket(path)) return;
  Endpoint endpoint = unix_endpoint(path);
  const Descriptor probe(socket(AF_UNIX, kStream, 0));
  if (connect(probe.get(), endpoint.raw(), endpoint.size) == 0 || errno != ECONNREFUSED) {
    fail(Fault::kMachine, path.string(),
         " is in use by another process; --replace takes it over from a running filprove");
  }
  unlink(path.c_str());
}

std::optional<gid_t> group_of(const SocketAccess& access) {
  const std::string_view name = access.group;
  if (name.empty()) return std::nullopt;
  if (const ::group* named = getgrnam(access.group.c_str())) return named->gr_gid;
  const auto id = whole_number<gid_t>(name);
  if (!id) {
    fail(Fault::kUsage, "daemon.socket_group: there is no group '", name, "'");
  }
  return id;
}

[[noreturn]] void fail_on_group(const fs::path& path, const SocketAccess& access, int error) {
  fail(Fault::kMachine, "cannot give ", path.string(), " to the group ", access.group, ": ",
       system_reason(error), "; the daemon's user must be a member");
}

void set_access(const fs::path& path, const SocketAccess& access) {
  const std::optional<gid_t> group = group_of(access);
  if (group && chown(path.c_str(), static_cast<uid_t>(-1), *group) != 0) {
    fail_on_group(path, access, errno);
  }
  if (chmod(path.c_str(), access.mode) != 0) {
    fail(Fault::kMachine, "cannot set the mode of ", path.string(), ": ", system_reason());
  }
}

Descriptor bind_unix(const fs::path& path, const SocketAccess& access) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail_in_folder(path, error.message());
  const Descriptor lock = lock_folder(path);
  remove_stale_socket(path);
  Endpoint endpoint = unix_endpoint(path);
  Descriptor fresh(socket(AF_UNIX, kStream, 0));
  if (!fresh || bind(fresh.get(), endpoint.raw(), endpoint.size) != 0) {
    fail_in_folder(path, system_reason());
  }
  // Nobody can connect before listen(), and by then the socket has its group and mode.
  try {
    set_access(path, access);
    if (listen(fresh.get(), kBacklog) != 0) fail_in_folder(path, system_reason());
  } catch (const Error&) {
    unlink(path.c_str());
    throw;
  }
  return fresh;
}

bool listens_on(const Descriptor& socket, const Address& wanted) {
  const Address bound = bound_address(socket);
  if (bound.socket.empty() != wanted.socket.empty()) return false;
  if (!wanted.socket.empty()) return canonical_name(bound) == canonical_name(wanted);
  std::vector<Endpoint> endpoints = resolve(wanted);
  return std::ranges::any_of(endpoints, [&](Endpoint& endpoint) {
    return endpoint.address().host == bound.host && (wanted.port == 0 || wanted.port == bound.port);
  });
}

}  // namespace

Sockets::~Sockets() { close(); }

void Sockets::close() {
  const std::scoped_lock lock(mutex_);
  for (Held& held : held_) {
    if (const auto file = std::exchange(held.file, {}); file != decltype(held.file)()) {
      const Descriptor folder = lock_folder(held.address.socket);
      if (identity_of(held.address.socket) == file) unlink(held.address.socket.c_str());
    }
    // The number stays taken, since a front end may still have it.
    dup3(Descriptor(socket(AF_UNIX, kStream, 0)).get(), held.descriptor.get(), O_CLOEXEC);
  }
}

void Sockets::inherit(std::vector<SharedSocket> sockets) {
  const std::scoped_lock lock(mutex_);
  for (SharedSocket& socket : sockets) {
    const int number = socket.descriptor.get();
    fcntl(number, F_SETFD, FD_CLOEXEC);
    fcntl(number, F_SETFL, fcntl(number, F_GETFL) | O_NONBLOCK);
    inherited_.push_back(std::move(socket));
  }
}

void Sockets::take_over() {
  const std::scoped_lock lock(mutex_);
  for (const SharedSocket& unused : std::exchange(inherited_, {})) {
    log_warn("an inherited socket is not used",
             {{"address", bound_address(unused.descriptor).text()}});
  }
  for (Held& held : held_) {
    if (held.from_systemd || held.address.socket.empty() || held.file != decltype(held.file)()) {
      continue;
    }
    held.file = identity_of(held.address.socket);
  }
}

// The inherited sockets on the address, or else those that systemd holds for the role.
std::vector<SharedSocket> Sockets::claim(std::string_view role, const Address& address) {
  const bool any_port = address.socket.empty() && address.port == 0;
  auto mine = std::ranges::stable_partition(inherited_, [&](const SharedSocket& socket) {
    return (any_port && socket.role != role) || !listens_on(socket.descriptor, address);
  });
  if (mine.empty()) {
    mine = std::ranges::stable_partition(inherited_, [&](const SharedSocket& socket) {
      return !socket.from_systemd || socket.role != role;
    });
  }
  std::vector<SharedSocket> claimed(std::make_move_iterator(mine.begin()),
                                    std::make_move_iterator(mine.end()));
  inherited_.erase(mine.begin(), mine.end());
  return claimed;
}

Listening Sockets::listen(std::string_view role, const Address& address,
                          const SocketAccess& access) {
  const std::scoped_lock lock(mutex_);
  const bool is_unix = !address.socket.empty();
  std::vector<SharedSocket> sockets = claim(role, address);
  const bool is_inherited = !sockets.empty();
  if (is_inherited) {
    if (is_unix && !sockets.front().from_systemd) set_access(address.socket, access);
  } else if (is_unix) {
    sockets.emplace_back(bind_unix(address.socket, access));
  } else {
    for (Descriptor& socket : bind_tcp(address)) sockets.emplace_back(std::move(socket));
  }

  Listening listening{bound_address(sockets.front().descriptor)};
  if (sockets.front().from_systemd) {
    listening.is_elsewhere = !listens_on(sockets.front().descriptor, address);
  } else {
    listening.address = {address.socket, address.host, listening.address.port};
  }
  for (SharedSocket& socket : sockets) {
    socket.role = role;
    listening.descriptors.push_back(socket.descriptor.get());
    Held& held = held_.emplace_back(std::move(socket), listening.address, access);
    if (is_unix && !is_inherited) held.file = identity_of(address.socket);
  }
  return listening;
}

Address Sockets::address_of(std::string_view role) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(held_, role, &Held::role);
  return found == held_.end() ? Address() : found->address;
}

std::vector<SharedSocket> Sockets::share() const {
  const std::scoped_lock lock(mutex_);
  std::vector<SharedSocket> copies;
  for (const Held& held : held_) {
    copies.emplace_back(Descriptor(fcntl(held.descriptor.get(), F_DUPFD_CLOEXEC, 0)), held.role,
                        held.from_systemd);
  }
  return copies;
}

void Sockets::hand_over() {
  const std::scoped_lock lock(mutex_);
  for (Held& held : held_) held.file = {};
}

void Sockets::mend() {
  const std::scoped_lock lock(mutex_);
  for (Held& held : held_) {
    const fs::path& path = held.address.socket;
    if (held.file == decltype(held.file)() || identity_of(path) == held.file) continue;
    try {
      // Under the old number, so that the front end need not know.
      dup3(bind_unix(path, held.access).get(), held.descriptor.get(), O_CLOEXEC);
      held.file = identity_of(path);
      held.problem.clear();
      log_warn("the socket's file had gone, and was made again", {{"socket", path.string()}});
    } catch (const Error& error) {
      if (std::exchange(held.problem, error.what()) == error.what()) continue;
      log_error("clients cannot reach this daemon", {{"reason", held.problem}});
    }
  }
}

std::string Sockets::problem() const {
  const std::scoped_lock lock(mutex_);
  for (const Held& held : held_) {
    if (!held.problem.empty()) return "clients cannot reach this daemon: " + held.problem;
  }
  return "";
}

void check_listening(const Address& address, const SocketAccess& access) {
  if (address.socket.empty()) {
    try {
      bind_tcp({.host = address.host});
    } catch (const Error&) {
      bind_tcp(address);  // fails too, and names the right port
    }
    return;
  }
  const std::optional<gid_t> group = group_of(access);
  if (group && geteuid() != 0 && *group != getegid() && group_member(*group) == 0) {
    fail_on_group(address.socket, access, EPERM);
  }
  // One that exists may be systemd's, in a folder that the daemon need not write to.
  if (has_socket(address.socket)) return;
  fs::path folder = address.socket.parent_path();
  while (::access(folder.c_str(), F_OK) != 0 && errno == ENOENT) folder = folder.parent_path();
  if (::access((folder / "").c_str(), W_OK | X_OK) != 0) {
    fail_in_folder(address.socket, system_reason());
  }
}

std::string canonical_name(const Address& address) {
  if (address.socket.empty()) return resolve(address).front().address().text();
  const auto [device, inode] = identity_of(address.socket.parent_path());
  return concat(device, ':', inode, '/', address.socket.filename().string()).substr(0, 90);
}

}  // namespace filprove::frontends
