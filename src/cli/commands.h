// The commands. command.h says how to write one, and docs/commands.md what each does.
#pragma once

#include <array>

#include "cli/command.h"

namespace filprove::cli {

void add_serve(Command& parent);
void add_prove(Command& parent);
void add_verify(Command& parent);
void add_check(Command& parent);
void add_circuit(Command& parent);
void add_sample(Command& parent);
void add_params(Command& parent);
void add_bench(Command& parent);
void add_tune(Command& parent);
void add_status(Command& parent);
void add_drain(Command& parent);
void add_jobs(Command& parent);
void add_report(Command& parent);
void add_config(Command& parent);
void add_doctor(Command& parent);
void add_sector(Command& parent);
void add_processor(Command& parent);
// Under params.
void add_params_fetch(Command& parent);
// Under bench.
void add_bench_trees(Command& parent);

// In the order of --help.
inline constexpr std::array kCommands = {
    // clang-format off
    add_serve,
    add_prove,
    add_verify,
    add_check,
    add_circuit,
    add_sample,
    add_params,
    add_bench,
    add_tune,
    add_status,
    add_drain,
    add_jobs,
    add_report,
    add_config,
    add_doctor,
    add_sector,
    add_processor,
    // clang-format on
};

// Declares the flags that filprove takes without a command, and returns what it does then.
decltype(Invocation::run) serve_by_default(Command& root);

}  // namespace filprove::cli
