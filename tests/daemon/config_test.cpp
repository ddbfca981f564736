// The TOML file, and addresses.
#include "daemon/config.h"

#include <regex>

#include "base/bytes.h"
#include "frontends/address.h"
#include "support/toy_key.h"

namespace filprove::daemon {
namespace {

using namespace frontends;
using std::chrono::minutes;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using toy::FailsWith;

// Every key that cuzk reads.
constexpr std::string_view kCuzkFile = R"([daemon]
listen = "0.0.0.0:9820"
status_listen = "127.0.0.1:9821"
[srs]
param_cache = "/keys/of cuzk"
preload = ["porep-32g", "winning-32g"]
[memory]
total_budget = "400GiB"
safety_margin = "10GB"
eviction_min_idle = "120"
pinned_budget = "50GiB"
working_memory_budget = "80GiB"
[gpus]
devices = [0, 2]
gpu_threads = 32
gpu_workers_per_device = 2
[scheduler]
max_batch_size = 1
max_batch_wait_ms = 10000
sort_by_type = true
[synthesis]
threads = 12
partition_workers = 10
[pipeline]
enabled = true
synthesis_lookahead = 3
synthesis_concurrency = 1
max_parallel_synthesis = 18
slot_size = 0
max_gpu_queue_depth = 0
[logging]
level = "cuzk_core=debug,info"
format = "json"
)";

auto values(const Config& c) {
  const engine::Settings& e = c.engine;
  const auto& g = c.of<CuzkSettings>();
  return std::tuple(g.listen, c.of<WebSettings>().listen, g.socket_group, g.socket_mode,
                    g.max_message_bytes, c.state_folder, c.drain_timeout, g.tls.certificate,
                    g.tls.key, g.tls.client_ca, c.threads, e.keys.path, e.keys.dev_params,
                    e.use_derived_keys, e.tuning, e.preload, e.memory_budget, e.safety_margin,
                    e.post_reserve, e.eviction_min_idle, e.max_sealing_jobs, e.max_post_jobs,
                    e.lookahead, e.result_lifetime, e.idle_release, e.stall_timeout,
                    c.devices.backend, c.devices.ordinals, c.devices.vram_limit, c.warnings,
                    e.reserve_for_post, e.derives_unasked, e.derive, e.require);
}

TEST(Config, TakesTheValuesOfCuzksFile) {
  const Config config = parse_config(kCuzkFile, "cuzk.toml");
  EXPECT_EQ(config.of<CuzkSettings>().listen, "0.0.0.0:9820");
  EXPECT_EQ(config.of<WebSettings>().listen, "127.0.0.1:9821");
  EXPECT_EQ(config.engine.keys.path, "/keys/of cuzk");
  EXPECT_EQ(config.engine.preload.at(1).name(), "winning-32g");
  EXPECT_EQ(config.engine.memory_budget, 400 * kGiB);
  EXPECT_EQ(config.engine.safety_margin, 10'000'000'000);
  EXPECT_EQ(config.engine.eviction_min_idle, minutes(2));
  EXPECT_THAT(config.devices.ordinals, ElementsAre(0, 2));
  EXPECT_EQ(config.threads, 12);
  EXPECT_EQ(config.engine.lookahead, 3);
  EXPECT_EQ(config.log_format, "json");
}

TEST(Config, WarnsOnceOfEachKeyThatMeansNothing) {
  const Config config = parse_config(concat(kCuzkFile, "levle = 1\n"), "cuzk.toml");
  EXPECT_EQ(config.warnings.size(), 14);
  EXPECT_THAT(config.warnings, Contains(HasSubstr("is cuzk's")).Times(13));
  EXPECT_THAT(config.warnings, Contains(HasSubstr("line 15: gpus.gpu_threads is cuzk's")).Times(1));
  EXPECT_THAT(config.warnings.back(), HasSubstr("line 34: logging.levle is not a known key"));
}

TEST(Config, ReadsTheFileAsEditorsSaveIt) {
  const std::string clean(kCuzkFile);
  const auto replaced = [&](const char* from, const char* to) {
    return std::regex_replace(clean, std::regex(from), to);
  };
  for (const std::string& text :
       {"\xef\xbb\xbf" + clean, replaced("\n", "\r\n"), "\xef\xbb\xbf" + replaced("\n", "\r\n"),
        replaced("\n", " \t# note\n\t"), replaced("\"", "'"), replaced("GiB", " gib"),
        clean.substr(0, clean.size() - 1)}) {
    EXPECT_TRUE(values(parse_config(text, "f")) == values(parse_config(clean, "f"))) << text;
  }
  EXPECT_THAT([] { parse_config("\xff\xfe[", "f"); }, FailsWith(Fault::kUsage, "UTF-16"));
}

TEST(Config, AMalformedValueIsRefusedWithItsLine) {
  for (const char* line : {R"(memory.total_budget = "lots")",
                           R"(memory.total_budget = "32G")",
                           "memory.total_budget = 0",
                           R"(memory.eviction_min_idle = "soon")",
                           R"(gpus.vram_limit = "-1GiB")",
                           R"(gpus.devices = "0")",
                           "gpus.devices = [-1]",
                           R"(gpus.backend = "opencl")",
                           R"(daemon.listen = "9820")",
                           R"(daemon.status_listen = "unix:///a")",
                           "daemon.socket_mode = 660",
                           R"(daemon.max_message_size = "2GiB")",
                           R"(srs.preload = ["porep"])",
                           R"(srs.dev_params = "yes")",
                           R"(queue.max_post_jobs = "4")",
                           R"(logging.level = "loud")",
                           "tuning.window_h = 99",
                           R"(tls.certificate = "alone.pem")",
                           "daemon = 1",
                           "daemon.listen\u044b = ':1'",
                           "synthesis.threads = 4\u3002",
                           "synthesis.threads =\u00a04",
                           "daemon.listen = unquoted"}) {
    EXPECT_THAT([&] { parse_config(concat("# a\r\n\r\n", line, "\r\n"), "f.toml"); },
                FailsWith(Fault::kUsage, "f.toml, line 3: "))
        << line;
  }
}

TEST(Config, AMalformedTableHeaderIsRefused) {
  for (const char* text : {"[=daemon]",
                           "[\x06"
                           "daemon]",
                           "[[.]]"}) {
    EXPECT_THROW(parse_config(text, "f"), Error) << text;
  }
}

TEST(Config, TheEnvironmentNamesTheFolderUnlessTheFileDoes) {
  setenv("FIL_PROOFS_PARAMETER_CACHE", "/from/environment", 1);
  EXPECT_EQ(parse_config("", "f").engine.keys.path, "/from/environment");
  EXPECT_EQ(parse_config(kCuzkFile, "f").engine.keys.path, "/keys/of cuzk");
  unsetenv("FIL_PROOFS_PARAMETER_CACHE");
}

TEST(Config, TheStateFolderFollowsTheFileThenSystemdThenTheUser) {
  const auto folder = [](const char* text = "") { return parse_config(text, "f").state_folder; };
  unsetenv("STATE_DIRECTORY");
  setenv("XDG_STATE_HOME", "relative, so not valid", 1);
  setenv("HOME", "/home/sp", 1);
  EXPECT_EQ(folder(), "/home/sp/.local/state/filprove");
  setenv("XDG_STATE_HOME", "/state", 1);
  EXPECT_EQ(folder(), "/state/filprove");
  setenv("STATE_DIRECTORY", "/var/lib/first:/var/lib/second", 1);
  EXPECT_EQ(folder(), "/var/lib/first");
  EXPECT_EQ(folder("daemon.state_folder = '/chosen'"), "/chosen");
}

TEST(Config, NamesTheChangesThatNeedARestart) {
  const Config running = parse_config(
      "gpus = {devices = [0], vram_limit = '9GiB'}\nqueue.max_post_jobs = 2\nlogging.level = "
      "'info'",
      "f");
  const Config now = parse_config(
      "gpus = {devices = [0, 1], vram_limit = '9GiB'}\nsynthesis.threads = 2\nlogging.level = "
      "'warn'",
      "f");
  EXPECT_THAT(changes_that_need_a_restart(running, now),
              ElementsAre("gpus.devices", "queue.max_post_jobs", "synthesis.threads"));
  EXPECT_THAT(changes_that_need_a_restart(now, now), ElementsAre());
}

TEST(Config, AMissingFileMeansTheDefaultsAndAWarning) {
  const toy::Folder folder;
  const Config config = read_config(folder / "none.toml");
  EXPECT_EQ(config.of<CuzkSettings>().listen, "unix:///run/curio/cuzk.sock");
  EXPECT_THAT(config.warnings, ElementsAre(HasSubstr("none.toml does not exist")));
}

TEST(Config, TheExampleShowsTheDefaults) {
  const std::string example = read_file("packaging/filprove.toml");
  const Config spelt_out =
      parse_config(std::regex_replace(example, std::regex("\n#([a-z])"), "\n$1"), "f");
  EXPECT_EQ(spelt_out.log_format, "text");
  EXPECT_TRUE(spelt_out.engine.reserve_for_post && spelt_out.engine.derives_unasked);
  EXPECT_TRUE(values(spelt_out) == values(parse_config("", "f")));
  EXPECT_TRUE(values(parse_config(example, "f")) == values(parse_config("", "f")));
}

TEST(Addresses, HaveOneSpellingEach) {
  EXPECT_EQ(Address::parse("unix:/run//a/../b.sock").text(), "unix:///run/b.sock");
  EXPECT_EQ(Address::parse("http://127.0.0.1:9820").text(), "127.0.0.1:9820");
  EXPECT_EQ(Address::parse("[::1]:0").host, "::1");
  const std::map<std::string, std::string> usual = {
      {":3456", "0.0.0.0:3456"},
      {"http://gpu1:80/", "gpu1:80"},
      {" \"gpu_1:9820\"\r\n", "gpu_1:9820"},
      {"dns:///gpu1.example:9820", "gpu1.example:9820"},
      {"/ip4/10.0.0.5/tcp/2345/http", "10.0.0.5:2345"},
      {"/ip6/::1/tcp/2345", "[::1]:2345"},
      {"[fe80::1%eth0]:9820", "[fe80::1%eth0]:9820"},
      {"/run/curio/cuzk.sock", "unix:///run/curio/cuzk.sock"}};
  for (const auto& [written, text] : usual) EXPECT_EQ(Address::parse(written).text(), text);
  for (const char* text :
       {"", "unix://", "host", "9820", "host:", "host:65536", "::1:80", "a b:1", "https://host:1",
        "ws://host:1", "host:1/status", "/ip4/10.0.0.5/udp/1"}) {
    EXPECT_THAT([&] { Address::parse(text); }, FailsWith(Fault::kUsage, text));
  }
  EXPECT_THAT([] { Address::parse("http://me:secret@host:1"); },
              FailsWith(Fault::kUsage, "this is not an address"));
  EXPECT_THAT([] { Address::parse("unix:///" + std::string(120, 'a')); },
              FailsWith(Fault::kUsage, "longer"));
}

}  // namespace
}  // namespace filprove::daemon
