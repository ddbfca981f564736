// What is learnt from a request's bytes before protobuf builds its message.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include "engine/engine.h"
#include "frontends/cuzk/uploads.h"

namespace filprove::frontends {

// Walks the encoded message without building it: an empty list entry takes two bytes to send and
// forty to hold, so the limit on a message's size does not bound its memory.
// Throws kResource past kMaxFields, and kInput for what is not protobuf.
void check_field_count(google::protobuf::io::CodedInputStream& input,
                       const google::protobuf::Descriptor& type);

// Protobuf's libraries write fields in the order of their numbers, so a request starts with its id
// and its kind. One that does not, or is compressed, counts as sealing until it has been read.
engine::Application application_of(const Preview& preview, bool is_wrapped);

}  // namespace filprove::frontends
