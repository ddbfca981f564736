// The same bytes as a request file, and as a ProveRequest from its first bytes to its statement.
#include <google/protobuf/io/coded_stream.h>

#include "filecoin/statement.h"
#include "frontends/cuzk/messages.h"
#include "frontends/cuzk/request_bytes.h"
#include "frontends/cuzk/request_file.h"
#include "target.h"

namespace filprove::fuzz {

using namespace frontends;

std::vector<std::string> seeds() {
  Work work;
  const engine::Submission sample{
      filecoin::make_sample(filecoin::CircuitId::parse("wpost-2k"), 0, work), "sample"};
  const engine::Submission snap{{.kind = filecoin::Kind::kSnap, .vanilla_proofs = {"a", ""}}};
  std::vector<std::string> all;
  for (const engine::Submission& submission : {sample, snap}) {
    wire::ProveRequest message;
    *message.mutable_submit() = to_message(submission);
    all.insert(all.end(), {message.SerializeAsString(), request_to_json(submission)});
  }
  return all;
}

void try_input(std::string_view input) {
  accepts(Fault::kInput, [&] {
    const std::string written = request_to_json(request_from_json(input));
    require(request_to_json(request_from_json(written)) == written, "a file does not read back");
  });

  const Preview preview{static_cast<uint32_t>(input.size()), false,
                        std::string(input.substr(0, Preview::kHeadBytes))};
  for (const bool is_wrapped : {false, true}) application_of(preview, is_wrapped);
  try {
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(input.data()),
                                                  static_cast<int>(input.size()));
    check_field_count(stream, *wire::ProveRequest::descriptor());
    wire::ProveRequest message;
    if (message.ParseFromString(input)) {
      filecoin::parse(take_submission(*message.mutable_submit()).request);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kInput && error.fault() != Fault::kResource) throw;
  }
}

}  // namespace filprove::fuzz
