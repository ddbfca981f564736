// Filling an unfinished file from one gateway, over several connections.
#pragma once

#include <chrono>
#include <string>

#include "keys/fetch/http.h"
#include "keys/fetch/partial_download.h"

namespace filprove::keys {

struct Download {
  std::string url;
  RemoteFile remote;
  std::string task;  // for the progress bar
  unsigned connections = 1;
  std::chrono::seconds patience{};
};

// Returns when all of the file has arrived. A request that fails is repeated for as long as the
// file grows at a useful rate; after that this throws GatewayError.
void download(const Download& what, PartialDownload& file, Work& work);

}  // namespace filprove::keys
