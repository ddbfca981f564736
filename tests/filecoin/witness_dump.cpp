// witness_dump REQUEST PARTITION: writes a witness to stdout, for comparison with the oracle's.
// It is the constant, the inputs and then the aux variables, as 32 little-endian bytes each.
#include <cstdio>

#include "base/file.h"
#include "filecoin/statement.h"
#include "frontends/cuzk/request_file.h"
#include "witness_bytes.h"

int main(int argc, char** argv) try {
  using filprove::fail;
  using filprove::Fault;
  if (argc != 3) fail(Fault::kUsage, "usage: witness_dump REQUEST PARTITION");
  const auto statement =
      parse(filprove::frontends::request_from_json(filprove::read_file(argv[1])).request);
  const auto id = statement->circuit_id();
  const uint64_t partition = std::stoull(argv[2]);
  if (partition >= id.partitions()) fail(Fault::kUsage, "there is no partition ", partition);

  filprove::Work work;
  filprove::filecoin::stream_witness(
      *compiled_circuit(id), statement->witness(partition, work),
      [](std::span<const uint8_t> bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); });
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail(Fault::kMachine, "cannot write");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "witness_dump: %s\n", error.what());
  return 1;
}
