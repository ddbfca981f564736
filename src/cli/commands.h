// The commands. Each returns its exit status or throws; docs/commands.md says what they do.
#pragma once

#include "cli/options.h"

namespace filprove::cli {

int run_serve(const Options& options);
int run_prove(const Options& options);
int run_verify(const Options& options);
int run_check(const Options& options);
int run_circuit(const Options& options);
int run_sample(const Options& options);
int run_params_list(const Options& options);
int run_params_check(const Options& options);
int run_params_generate(const Options& options);
int run_params_derive(const Options& options);
int run_bench(const Options& options);
int run_bench_compare(const Options& options);
int run_bench_ablate(const Options& options);
int run_status(const Options& options);
int run_doctor(const Options& options);

}  // namespace filprove::cli
