// What becomes of a connection when descriptors are short.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "frontends/cuzk/relay.h"
#include "support/eventually.h"

namespace filprove::frontends {
namespace {

using toy::eventually;

Descriptor connect_to(const Listening& listening) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  EXPECT_EQ(getsockname(listening.descriptors.front(), address, &size), 0);
  Descriptor client(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_EQ(connect(client.get(), address, size), 0);
  return client;
}

bool is_closed(const Descriptor& socket) {
  char byte = 0;
  return recv(socket.get(), &byte, 1, MSG_DONTWAIT) == 0;
}

bool receives(const Descriptor& socket, char expected) {
  char byte = 0;
  return eventually([&] { return recv(socket.get(), &byte, 1, MSG_DONTWAIT) == 1; }) &&
         byte == expected;
}

// In gRPC's place is a server that closes its ends only when the test does.
class Connections : public testing::Test {
 public:
  SocketPairs pairs_of(size_t most) {
    return {most, [this](Descriptor end) {
              const std::scoped_lock lock(mutex);
              served.push_back(std::move(end));
            }};
  }
  Acceptor relaying(size_t most, SocketPairs& pairs) {
    return {listening, most, [this, &pairs](Descriptor socket) {
              return make_relay(Transport(std::move(socket)), uploads, pairs);
            }};
  }
  Descriptor next_served() {
    Descriptor end;
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock(mutex);
      if (served.empty()) return false;
      end = std::move(served.front());
      served.pop_front();
      return true;
    }));
    return end;
  }

  Sockets sockets;
  const Listening listening = sockets.listen(Sockets::kRpc, Address::parse("127.0.0.1:0"));
  Uploads uploads;
  std::mutex mutex;
  std::list<Descriptor> served;
};

TEST_F(Connections, APairCountsUntilTheServerHasClosedItsEnd) {
  SocketPairs pairs = pairs_of(2);
  EXPECT_TRUE(pairs.open());
  EXPECT_TRUE(pairs.open());
  EXPECT_FALSE(pairs.open());

  // Closes the first, and gives its number to another socket.
  const Descriptor other = connect_to(listening);
  ASSERT_GE(dup2(other.get(), served.front().get()), 0);
  EXPECT_TRUE(eventually([&] { return static_cast<bool>(pairs.open()); }));
  std::this_thread::sleep_for(SocketPairs::kRetry);
  EXPECT_FALSE(pairs.open());
}

TEST_F(Connections, APairIsMadeOnceTheProcessHasDescriptorsAgain) {
  SocketPairs pairs = pairs_of(1);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const Descriptor without = pairs.open();
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_FALSE(without);
  EXPECT_TRUE(pairs.open());
}

TEST_F(Connections, AClientWaitsForAPairAndLosesNothing) {
  SocketPairs pairs = pairs_of(1);
  const Acceptor acceptor = relaying(1, pairs);
  ASSERT_EQ(send(connect_to(listening).get(), "a", 1, 0), 1);
  Descriptor first = next_served();
  ASSERT_TRUE(receives(first, 'a'));
  ASSERT_TRUE(eventually([&] { return acceptor.connections() == 0; }));

  const Descriptor client = connect_to(listening);
  ASSERT_EQ(send(client.get(), "b", 1, 0), 1);
  ASSERT_TRUE(eventually([&] { return acceptor.connections() == 1; }));
  std::this_thread::sleep_for(3 * SocketPairs::kRetry);
  EXPECT_FALSE(is_closed(client));
  {
    const std::scoped_lock lock(mutex);
    EXPECT_TRUE(served.empty());
  }
  first = {};
  EXPECT_TRUE(receives(next_served(), 'b'));
}

TEST_F(Connections, ANewOneHasTimeToSpeakBeforeTheNextPushesItOut) {
  const Descriptor silent = connect_to(listening);
  const Descriptor next = connect_to(listening);
  ASSERT_EQ(send(next.get(), "n", 1, 0), 1);
  const Clock::time_point start = Clock::now();
  SocketPairs pairs = pairs_of(1);
  const Acceptor acceptor = relaying(1, pairs);
  ASSERT_TRUE(eventually([&] { return is_closed(silent); }));
  EXPECT_GE(Clock::now() - start, Acceptor::kTimeToSpeak);
  EXPECT_TRUE(receives(next_served(), 'n'));
}

}  // namespace
}  // namespace filprove::frontends
