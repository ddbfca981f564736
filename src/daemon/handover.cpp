#include "daemon/handover.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <sstream>

#include "base/error.h"
#include "base/log.h"

namespace filprove::daemon {
namespace {

constexpr std::string_view kGreeting = "filprove handover 1";
constexpr std::string_view kAccepting = "accepting";
constexpr size_t kMaxSockets = 64;
constexpr timeval kPatience{.tv_sec = 30};

// Calls bind or connect with the meeting place's address.
template <class Call>
bool reach(const Descriptor& socket, const std::string& name, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length =
      ("filprove/" + name).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) == 0;
}

ucred peer_of(const Descriptor& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

// Anybody may connect to an abstract socket, or take its name.
bool is_trusted(const ucred& peer) { return peer.uid == geteuid() || peer.uid == 0; }

// A message with room for descriptors.
struct Parcel {
  explicit Parcel(std::string words) : text(std::move(words)) {}
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;

  std::string text;
  iovec part{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxSockets * sizeof(int))> control{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

bool send_sockets(const Descriptor& to, const std::vector<frontends::SharedSocket>& sockets) {
  std::string text(kGreeting);
  std::vector<int> numbers;
  for (const frontends::SharedSocket& socket : sockets) {
    text += concat('\n', socket.role, socket.from_systemd ? " systemd" : " own");
    numbers.push_back(socket.descriptor.get());
  }
  if (numbers.size() > kMaxSockets) return false;
  Parcel parcel(text);
  const size_t bytes = numbers.size() * sizeof(int);
  parcel.header.msg_controllen = CMSG_SPACE(bytes);
  cmsghdr* const rights = CMSG_FIRSTHDR(&parcel.header);
  rights->cmsg_len = CMSG_LEN(bytes);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), bytes);
  return sendmsg(to.get(), &parcel.header, MSG_NOSIGNAL) > 0;
}

// Empty if the other side hung up.
std::vector<frontends::SharedSocket> receive_sockets(const Descriptor& from, int process) {
  Parcel parcel(std::string(4096, '\0'));
  const ssize_t count = recvmsg(from.get(), &parcel.header, MSG_CMSG_CLOEXEC);
  if (count < 0 && errno != ECONNRESET) {
    fail(Fault::kMachine, "the running daemon, process ", process,
         ", does not hand over: ", errno == EAGAIN ? "it does not answer" : system_reason());
  }
  const cmsghdr* const rights = count > 0 ? CMSG_FIRSTHDR(&parcel.header) : nullptr;
  if (rights == nullptr) return {};
  std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));

  std::istringstream lines(parcel.text.substr(0, count));
  std::string greeting;
  getline(lines, greeting);
  std::vector<frontends::SharedSocket> sockets;
  for (const int number : numbers) {
    frontends::SharedSocket& socket = sockets.emplace_back(Descriptor(number));
    std::string origin;
    lines >> socket.role >> origin;
    socket.from_systemd = origin == "systemd";
  }
  if (greeting != kGreeting) {
    fail(Fault::kMachine, "the running daemon, process ", process,
         ", hands over in a way that this version does not know");
  }
  return sockets;
}

}  // namespace

HandoverOffer::HandoverOffer(frontends::Sockets& sockets)
    : sockets_(sockets), name_(canonical_name(sockets.address_of(frontends::Sockets::kRpc))) {
  open_meeting_place();
}

void HandoverOffer::open_meeting_place() {
  Descriptor place(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (reach(place, name_, bind) && listen(place.get(), 8) == 0) {
    meeting_place_ = std::move(place);
  } else if (!std::exchange(has_warned_, true)) {
    log_warn("--replace cannot reach this daemon for now", {{"reason", system_reason()}});
  }
}

void HandoverOffer::greet_successor() {
  Descriptor caller(accept4(meeting_place_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!caller) return;
  const ucred peer = peer_of(caller);
  if (!is_trusted(peer)) {
    log_warn("another user asked for this daemon's sockets", {{"uid", peer.uid}});
    return;
  }
  sockets_.mend();
  if (send_sockets(caller, sockets_.share())) successor_ = std::move(caller);
}

Descriptor HandoverOffer::advance() {
  if (!meeting_place_) open_meeting_place();
  if (meeting_place_ && !successor_) greet_successor();
  if (!successor_) return {};

  std::array<char, 32> answer{};
  const ssize_t count = recv(successor_.get(), answer.data(), answer.size(), 0);
  if (count < 0 && errno == EAGAIN) return {};
  const LogField process("process", peer_of(successor_).pid);
  Descriptor successor = std::exchange(successor_, {});
  if (count <= 0 || std::string_view(answer.data(), count) != kAccepting) {
    log_warn("a daemon that was to replace this one gave up", {process});
    return {};
  }
  sockets_.hand_over();
  meeting_place_ = {};
  log_info("replaced", {process});
  return successor;
}

std::optional<Takeover> Takeover::begin(const frontends::Address& address,
                                        frontends::Sockets& sockets) {
  // The old daemon hangs up if it has just been replaced by a third, which is then the one to ask.
  for (int tries = 0; tries < 5; ++tries) {
    Descriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(connection.get(), SOL_SOCKET, direction, &kPatience, sizeof kPatience);
    }
    if (!reach(connection, canonical_name(address), connect)) return std::nullopt;
    const ucred peer = peer_of(connection);
    if (!is_trusted(peer) && geteuid() != 0) {
      fail(Fault::kMachine, "the daemon on ", address.text(), " runs as user ", peer.uid,
           ", so only that user or root may replace it");
    }
    std::vector<frontends::SharedSocket> offered = receive_sockets(connection, peer.pid);
    if (!offered.empty()) {
      sockets.inherit(std::move(offered));
      return Takeover(std::move(connection), peer.pid);
    }
    usleep(200'000);
  }
  fail(Fault::kMachine, "the daemon on ", address.text(), " does not hand over; its log says why");
}

Descriptor Takeover::finish() {
  send(connection_.get(), kAccepting.data(), kAccepting.size(), MSG_NOSIGNAL);
  char nothing = 0;
  recv(connection_.get(), &nothing, 1, MSG_PEEK);
  return std::move(connection_);
}

}  // namespace filprove::daemon
