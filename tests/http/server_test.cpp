// The HTTP server, with clients that are large, slow, wrong or gone.
#include <gmock/gmock.h>

#include <future>
#include <list>

#include "base/error.h"
#include "frontends/http_server.h"
#include "support/eventually.h"
#include "support/http_client.h"

namespace filprove::frontends {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using toy::eventually;
using toy::http_get;
using toy::HttpClient;
using Call = std::shared_ptr<HttpCall>;

std::string post(uint64_t length, const std::string& body, const std::string& headers = "") {
  return concat("POST /echo HTTP/1.1\r\nContent-Length: ", length, "\r\n", headers, "\r\n", body);
}

class Http : public testing::Test {
 protected:
  void serve(const Call& call) {
    const HttpRequest& request = call->request();
    if (request.path == "/hold") {
      held.set_value(call);
    } else if (request.path == "/throw") {
      call->offload([] { fail(Fault::kMachine, "out of luck"); });
    } else if (request.path == "/echo") {
      ++uploads;
      call->read_body(1'000'000, [call](HttpBody& body) {
        call->respond({body.is_whole ? 200 : 400, body.is_whole ? body.bytes : body.problem});
      });
    } else if (request.path != "/drop") {
      call->respond({200, concat(request.path, '|', request.parameter("q"), '|',
                                 request.header("x-long").size(), '|', request.peer)});
    }
  }
  std::unique_ptr<HttpServer> start() {
    return std::make_unique<HttpServer>(listening, HttpLimits{.connections = 8},
                                        [this](const Call& call) { serve(call); });
  }

  Sockets sockets;
  const Listening listening = sockets.listen("status", Address::parse("127.0.0.1:0"));
  const uint16_t port = listening.address.port;
  std::promise<Call> held;
  std::atomic<int> uploads = 0;
  std::unique_ptr<HttpServer> server = start();
};

TEST_F(Http, AHandlerSeesTheDecodedHead) {
  EXPECT_EQ(
      http_get(port, "/a%20b?x&q=%D0%BF+%2B=", "X-Long: " + std::string(9000, 'x') + "\r\n").body,
      "/a b|п +=|9000|127.0.0.1");
  const auto head = HttpClient(port, "HEAD /a HTTP/1.1\r\n\r\n").answer();
  EXPECT_THAT(head.head, HasSubstr("Content-Length: 15\r\n"));
  EXPECT_EQ(head.body, "");
}

TEST_F(Http, EveryRefusalHasItsCause) {
  std::string headers;
  for (int i = 0; i < 40; ++i) headers += concat('X', i, ": ", std::string(1000, 'x'), "\r\n");
  for (const auto& [answer, status, cause] :
       {std::tuple(http_get(port, "/", headers), 431, "headers are longer than 32"),
        {HttpClient(port, "\x16\x03\x01 hello\r\n\r\n").answer(), 400, "not HTTP"},
        {http_get(port, "/throw"), 500, "out of luck"},
        {http_get(port, "/drop"), 500, "dropped"}}) {
    EXPECT_EQ(answer.status, status);
    EXPECT_THAT(answer.body, HasSubstr(cause));
  }
}

TEST_F(Http, ABodyComesWholeHoweverItIsSent) {
  const std::string body(1'000'000, 'b');
  EXPECT_EQ(HttpClient(port, post(body.size(), body)).answer().body, body);
  EXPECT_EQ(HttpClient(port, post(body.size() + 1, body + "b")).answer().status, 400);
  const HttpClient chunked(port,
                           "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                           "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
  EXPECT_EQ(chunked.answer().body, "abc");
  const HttpClient polite(port, post(2, "", "Expect: 100-continue\r\n"));
  EXPECT_EQ(polite.read(), "HTTP/1.1 100 Continue\r\n\r\n");
  polite.write("ok");
  EXPECT_EQ(polite.answer().body, "ok");
}

TEST_F(Http, AHandlerReadsTheBeginningAndRefusesTheRest) {
  const HttpClient client(port,
                          "POST /hold HTTP/1.1\r\nContent-Length: 10000000000\r\n\r\n0123456");
  const Call call = held.get_future().get();
  EXPECT_EQ(call->request().content_length, 10'000'000'000);
  const auto read = [&](size_t max_bytes) {
    std::promise<HttpBody> done;
    call->read_body(max_bytes, [&](HttpBody& body) { done.set_value(body); }, 200ms);
    return done.get_future().get();
  };
  const HttpBody beginning = read(3);
  EXPECT_EQ(std::tie(beginning.bytes, beginning.is_whole, beginning.problem),
            std::tuple("0123", false, ""));
  EXPECT_EQ(read(100).problem, "the request stalled after 7 bytes");
  call->respond({413, "too long"});
  client.write(std::string(8'000'000, 'x'));
  EXPECT_EQ(client.answer().body, "too long");
}

TEST_F(Http, StalledUploadsAndIdleClientsMakeWayButAHeldCallStays) {
  const HttpClient waiting(port, "GET /hold HTTP/1.1\r\n\r\n");
  const Call call = held.get_future().get();
  std::list<HttpClient> stalled;
  for (int i = 0; i < 7; ++i) stalled.emplace_back(port, post(100, "x"));
  for (int i = 0; i < 7; ++i) stalled.emplace_back(port);
  EXPECT_EQ(http_get(port, "/").status, 200);
  EXPECT_LE(server->connections(), 8);
  call->respond({200, "at last"});
  EXPECT_EQ(waiting.answer().body, "at last");
}

TEST_F(Http, AHangUpIsNoticedBehindAnUnreadBody) {
  auto client =
      std::make_unique<HttpClient>(port, "POST /hold HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
  const Call call = held.get_future().get();
  client->write("unread");
  EXPECT_FALSE(call->hung_up().stop_requested());
  client.reset();
  EXPECT_TRUE(eventually([&] { return call->hung_up().stop_requested(); }));
}

TEST_F(Http, TheFirstAnswerCountsAndACallMayOutliveItsServer) {
  const HttpClient client(port, "GET /hold HTTP/1.1\r\n\r\n");
  const Call call = held.get_future().get();
  call->respond_after(1ms, {503, "no other came"});
  EXPECT_EQ(client.answer().body, "no other came");
  server.reset();
  EXPECT_TRUE(call->hung_up().stop_requested());
  call->respond({200, "too late"});
}

TEST_F(Http, AnUploadIsServedThroughAHandoverAndNewCallsGoToTheSuccessor) {
  auto uploading = std::make_unique<HttpClient>(port, post(4, "ab"));
  const HttpClient idle(port);
  ASSERT_TRUE(eventually([&] { return uploads == 1 && server->connections() == 2; }));
  server->stop_accepting();
  const HttpClient next(port, "GET /next HTTP/1.1\r\n\r\n");
  EXPECT_EQ(idle.answer().status, 0);
  uploading->write("cd");
  EXPECT_EQ(uploading->answer().body, "abcd");
  uploading.reset();
  EXPECT_TRUE(eventually([&] { return server->connections() == 0; }));
  server.reset();
  server = start();
  EXPECT_THAT(next.answer().body, HasSubstr("/next"));
}

}  // namespace
}  // namespace filprove::frontends
