// An HTTP client that sends whatever bytes a test likes, to a port on the loopback.
#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "base/descriptor.h"

namespace filprove::toy {

struct HttpAnswer {
  int status = 0;  // zero if the connection closed without an answer
  std::string head;
  std::string body;
};

class HttpClient {
 public:
  explicit HttpClient(uint16_t port, std::string_view bytes = "")
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval patience{.tv_sec = 60};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    write(bytes);
  }

  void write(std::string_view bytes) const {
    EXPECT_EQ(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
              static_cast<ssize_t>(bytes.size()));
  }

  // Whatever comes next; empty at the end.
  [[nodiscard]] std::string read() const {
    std::array<char, 16384> buffer{};
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
  }

  [[nodiscard]] HttpAnswer answer() const {
    std::string all;
    for (std::string more; !(more = read()).empty();) all += more;
    const size_t end = all.find("\r\n\r\n");
    if (end == std::string::npos) return {};
    return {std::stoi(all.substr(all.find(' '))), all.substr(0, end + 2), all.substr(end + 4)};
  }

 private:
  Descriptor socket_;
};

inline HttpAnswer http_get(uint16_t port, const std::string& path,
                           const std::string& headers = "") {
  return HttpClient(port, "GET " + path + " HTTP/1.1\r\n" + headers + "\r\n").answer();
}

}  // namespace filprove::toy
