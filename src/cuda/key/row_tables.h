// A circuit's templates and instances, as the kernels that evaluate rows read them.
#pragma once

#include "cuda/kernels/views.h"
#include "cuda/key/table_upload.h"

namespace filprove::cuda {

CircuitView place_circuit(TableUpload& upload, const r1cs::Circuit& circuit,
                          uint32_t derived_version);

}  // namespace filprove::cuda
