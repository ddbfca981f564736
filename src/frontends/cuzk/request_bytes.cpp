#include "frontends/cuzk/request_bytes.h"

#include "frontends/cuzk/messages.h"
#include "frontends/cuzk/rpc_service.h"

namespace filprove::frontends {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::io::CodedInputStream;

void count_fields(CodedInputStream& input, const Descriptor& type, size_t& fields) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  while (const uint32_t tag = input.ReadTag()) {
    if (++fields > kMaxFields) {
      fail(Fault::kResource, "the request has more than ", kMaxFields, " fields and list entries");
    }
    const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    uint64_t number = 0;
    int length = 0;
    bool sound = false;
    if (tag % 8 == kVarint) sound = input.ReadVarint64(&number);
    if (tag % 8 == kFixed64) sound = input.Skip(8);
    if (tag % 8 == kFixed32) sound = input.Skip(4);
    if (tag % 8 == kDelimited && input.ReadVarintSizeAsInt(&length)) {
      if (field != nullptr && field->message_type() != nullptr) {
        const auto outer = input.PushLimit(length);
        count_fields(input, *field->message_type(), fields);
        input.PopLimit(outer);
        continue;
      }
      sound = input.Skip(length);
    }
    if (!sound) fail(Fault::kInput, "the request is not a valid ", type.name());
  }
}

}  // namespace

void check_field_count(CodedInputStream& input, const Descriptor& type) {
  size_t fields = 0;
  count_fields(input, type, fields);
}

engine::Application application_of(const Preview& preview, bool is_wrapped) {
  constexpr uint32_t kFirstField = 0x0a;  // the tag of `submit`, and of `request_id`
  constexpr uint32_t kKindField = 0x10;
  engine::Application application{.bytes = preview.bytes};
  CodedInputStream input(reinterpret_cast<const uint8_t*>(preview.head.data()),
                         static_cast<int>(preview.head.size()));
  int length = 0;
  uint32_t kind = 0;
  const auto begins_text = [&] {
    return input.ExpectTag(kFirstField) && input.ReadVarintSizeAsInt(&length);
  };
  if (preview.compressed || (is_wrapped && !begins_text())) return application;
  if (begins_text() && !input.ReadString(&application.request_id, length)) {
    return {.bytes = preview.bytes};
  }
  if (input.ExpectTag(kKindField) && input.ReadVarint32(&kind) &&
      kind != wire::PROOF_KIND_UNSPECIFIED && wire::ProofKind_IsValid(static_cast<int>(kind))) {
    application.kind = static_cast<filecoin::Kind>(kind);
  }
  return application;
}

}  // namespace filprove::frontends
