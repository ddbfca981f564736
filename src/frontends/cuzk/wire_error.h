// How an error's type crosses gRPC. A job's error has fields in its answer. A refused call has only
// a status code, so the cause travels beside it in a trailer.
#pragma once

#include <string_view>

namespace filprove::frontends {

inline constexpr std::string_view kCauseTrailer = "filprove-cause";

}  // namespace filprove::frontends
