// The configuration file, and the addresses and times that flags take.
#include "daemon/config.h"
#include "frontends/address.h"
#include "target.h"
#include "telemetry/wall_time.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  return {"[daemon]\nlisten = ':9820'\nsocket_mode = 0o660\n[gpus]\ndevices = [0, 'GPU-5f']\n",
          "srs = {preload = ['porep-32GiB'], param_cache = '/keys'}\ntuning.window_h = 12",
          "http://[fe80::1%25eth0]:9820/",
          "/ip4/127.0.0.1/tcp/2345/http",
          "unix:///run/a.sock",
          "2026-03-01T23:15:07.25+08:00",
          "2026/03/01 23:15 UTC",
          "12h"};
}

void try_input(std::string_view input) {
  // A ~ would have the system look users up.
  if (input.find('~') != std::string_view::npos) return;
  accepts(Fault::kUsage, [&] { daemon::parse_config(input, "file"); });
  accepts(Fault::kUsage, [&] { frontends::Address::parse(input); });
  accepts(Fault::kUsage, [&] { telemetry::local_time(telemetry::parse_wall_time(input, {})); });
}

}  // namespace filprove::fuzz
