#include "frontends/cuzk/messages.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "base/cause.h"
#include "base/text.h"
#include "frontends/cuzk/request_file.h"
#include "telemetry/build_info.h"

namespace filprove::frontends {
namespace {

uint64_t whole_us(Clock::duration time) {
  return std::max<int64_t>(0, std::chrono::round<std::chrono::microseconds>(time).count());
}

void describe_device(const engine::DeviceStatus& device, wire::GPUStatus& gpu) {
  gpu.set_ordinal(device.ordinal);
  gpu.set_name(printable(device.name));
  gpu.set_vram_total_bytes(device.total_bytes);
  gpu.set_vram_free_bytes(device.free_bytes);
  gpu.set_vram_used_bytes(device.used_bytes);
  gpu.set_vram_peak_bytes(device.peak_bytes);
  gpu.set_problem(printable(device.problem));
  for (const engine::LaneStatus& lane : device.lanes) {
    if (!lane.kind) continue;
    gpu.set_current_job_id(lane.job);
    gpu.set_current_proof_kind(filecoin::names_of(*lane.kind).queue);
    break;
  }
}

}  // namespace

uint64_t whole_ms(Clock::duration time) {
  return std::chrono::round<std::chrono::milliseconds>(time).count();
}

engine::Submission take_submission(wire::SubmitProofRequest& message) {
  const int kind = message.proof_kind();
  if (kind == wire::PROOF_KIND_UNSPECIFIED || !wire::ProofKind_IsValid(kind)) {
    fail(Fault::kInput, "proof_kind is ", kind,
         ", which is not POREP_SEAL_COMMIT, SNAP_DEALS_UPDATE, WINDOW_POST_PARTITION or "
         "WINNING_POST");
  }
  auto& proofs = *message.mutable_vanilla_proofs();
  return {.request = {.kind = static_cast<filecoin::Kind>(kind),
                      .sector_size = message.sector_size(),
                      .registered_proof = message.registered_proof(),
                      .vanilla_proof = std::move(*message.mutable_vanilla_proof()),
                      .vanilla_proofs = {std::make_move_iterator(proofs.begin()),
                                         std::make_move_iterator(proofs.end())},
                      .sector_number = message.sector_number(),
                      .miner_id = message.miner_id(),
                      .randomness = std::move(*message.mutable_randomness()),
                      .partition_index = message.partition_index(),
                      .comm_r_old = std::move(*message.mutable_comm_r_old()),
                      .comm_r_new = std::move(*message.mutable_comm_r_new()),
                      .comm_d_new = std::move(*message.mutable_comm_d_new())},
          .request_id = std::move(*message.mutable_request_id()),
          .priority = wire::Priority_IsValid(message.priority())
                          ? static_cast<engine::Priority>(message.priority())
                          : engine::Priority::kDefault};
}

wire::SubmitProofRequest to_message(engine::Submission submission) {
  filecoin::Request& request = submission.request;
  wire::SubmitProofRequest message;
  message.set_request_id(std::move(submission.request_id));
  message.set_priority(static_cast<wire::Priority>(submission.priority));
  message.set_proof_kind(static_cast<wire::ProofKind>(request.kind));
  message.set_sector_size(request.sector_size);
  message.set_registered_proof(request.registered_proof);
  message.set_vanilla_proof(std::move(request.vanilla_proof));
  for (std::string& proof : request.vanilla_proofs) message.add_vanilla_proofs(std::move(proof));
  message.set_sector_number(request.sector_number);
  message.set_miner_id(request.miner_id);
  message.set_randomness(std::move(request.randomness));
  message.set_partition_index(request.partition_index);
  message.set_comm_r_old(std::move(request.comm_r_old));
  message.set_comm_r_new(std::move(request.comm_r_new));
  message.set_comm_d_new(std::move(request.comm_d_new));
  return message;
}

wire::AwaitProofResponse to_message(const engine::Outcome& outcome) {
  using Response = wire::AwaitProofResponse;
  Response message;
  message.set_job_id(outcome.job);
  if (outcome.error) {
    message.set_status(outcome.cancelled() ? Response::CANCELLED : Response::FAILED);
    // It may quote the request, and a client rejects a whole answer whose text is not UTF-8.
    message.set_error_message(printable(outcome.error->what()));
    message.set_fault(telemetry::fault_name(outcome.error->fault()));
    message.set_cause(cause_name(outcome.error->cause()));
    message.set_can_retry(outcome.error->can_retry());
    message.mutable_faulty_sectors()->Assign(outcome.error->sectors().begin(),
                                             outcome.error->sectors().end());
  } else {
    message.set_status(Response::COMPLETED);
    message.set_proof(outcome.proof);
  }
  message.set_queue_wait_ms(whole_ms(outcome.queue_time()));
  message.set_srs_load_ms(whole_ms(outcome.key_time()));
  message.set_synthesis_ms(whole_ms(outcome.synthesis_time()));
  message.set_gpu_compute_ms(whole_ms(outcome.device_time()));
  message.set_total_ms(whole_ms(outcome.total));
  for (const engine::JobSpan& span : outcome.spans) {
    wire::PhaseSpan& entry = *message.add_spans();
    entry.set_phase(phase_name(span.phase));
    entry.set_device(span.device);
    entry.set_partition(span.partition);
    entry.set_start_us(whole_us(span.start - outcome.start));
    entry.set_duration_us(whole_us(span.duration));
    entry.set_bytes(span.bytes);
  }
  return message;
}

wire::GetStatusResponse to_message(const engine::Status& status) {
  wire::GetStatusResponse message;
  for (const auto& device : status.devices) describe_device(device, *message.add_gpus());
  for (const engine::KeyStatus& key : status.keys) {
    wire::SRSStatus& entry = *message.add_loaded_srs();
    entry.set_circuit_id(key.circuit.name());
    entry.set_tier(static_cast<wire::SRSStatus::Tier>(key.tier));
    entry.set_size_bytes(key.file_bytes);
    entry.set_ref_count(key.users);
    entry.set_state(state_name(key.state));
    entry.set_problem(printable(key.problem));
  }
  for (const keys::DerivationStatus& derivation : status.derivations) {
    wire::DerivationStatus& entry = *message.add_derivations();
    entry.set_circuit_id(derivation.circuit.name());
    entry.set_state(derivation.state_name());
    entry.set_percent(derivation.percent);
    entry.set_problem(printable(derivation.problem));
  }
  for (const auto& [kind, counts] : status.counts) {
    wire::QueueStatus& queue = *message.add_queues();
    queue.set_proof_kind(filecoin::names_of(kind).queue);
    queue.set_pending(counts.pending);
    queue.set_in_progress(counts.in_progress);
  }
  message.set_version(telemetry::version());
  message.set_commit(telemetry::commit());
  const engine::Counts total = status.total();
  message.set_total_proofs_completed(total.completed);
  message.set_total_proofs_failed(total.failed);
  message.set_uptime_seconds(whole_ms(status.uptime) / 1000);
  message.set_pinned_memory_bytes(status.memory.key_bytes);
  message.set_pinned_memory_limit_bytes(status.memory.budget_bytes);
  return message;
}

engine::Submission request_from_json(std::string_view text) {
  // A real request has at most 80 MB and 2,400 values. An empty list entry takes three bytes to
  // write and over forty to hold, so the size alone does not bound the parser's memory.
  constexpr size_t kMaxBytes = size_t{256} << 20;
  constexpr size_t kMaxValues = 16384;
  if (text.size() > kMaxBytes) {
    fail(Fault::kInput, "the request is past the limit of ", kMaxBytes, " bytes");
  }
  for (size_t at = 0, commas = 0; (at = text.find(',', at + 1)) != std::string_view::npos;) {
    if (++commas == kMaxValues) {
      fail(Fault::kInput, "the request is past the limit of ", kMaxValues,
           " fields and list entries");
    }
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  wire::SubmitProofRequest message;
  const absl::Status parsed = google::protobuf::util::JsonStringToMessage(text, &message);
  if (!parsed.ok()) {
    fail(Fault::kInput, "the request is not a SubmitProofRequest in JSON: ",
         printable(parsed.message().substr(0, 300)));
  }
  return take_submission(message);
}

std::string request_to_json(engine::Submission submission) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string text;
  const absl::Status written = google::protobuf::util::MessageToJsonString(
      to_message(std::move(submission)), &text, options);
  if (!written.ok()) fail(Fault::kInput, "cannot write the request: ", written.message());
  return text;
}

}  // namespace filprove::frontends
