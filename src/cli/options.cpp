// The only file that includes CLI11.
#include "cli/options.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <format>

#include "base/error.h"
#include "cli/commands.h"
#include "groth16/tuning.h"

namespace filprove::cli {
namespace {

using Command = decltype(Options::command);

// An empty value is most often an unset shell variable, and must not pass for an absent flag.
const CLI::Validator kNotEmpty(
    [](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, "");

CLI::Option* add_text(CLI::App& app, const std::string& name, std::string& value,
                      const std::string& type, const std::string& help) {
  return app.add_option(name, value, help)->type_name(type)->check(kNotEmpty);
}

CLI::Option* add_settings(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                          const std::string& help) {
  return app.add_option(name, values, help)->type_name("NAME=VALUE")->allow_extra_args(false);
}

// Always decimal: CLI11 would read sector 010 as 8.
template <class Number>
CLI::Option* add_number(CLI::App& app, const std::string& name, Number& value,
                        const std::string& help, uint64_t lowest = 0,
                        uint64_t highest = UINT64_MAX) {
  const auto read = [&value, name, lowest, highest](const std::string& text) {
    uint64_t number = 0;
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, number);
    if (error != std::errc() || end != last || number < lowest || number > highest) {
      fail(Fault::kUsage, name, " takes a whole number from ", lowest,
           highest == UINT64_MAX ? " up" : concat(" to ", highest), ", not '", text, "'");
    }
    value = number;
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("N");
}

std::string settings_help() {
  std::string help = "Settings for --set; each also takes the value auto:\n";
  for (const groth16::Setting& setting : groth16::settings()) {
    help += std::format("  {:<17} {}\n", setting.name, setting.meaning);
  }
  return help + std::format("  {:<17} 0 ignores a derived key, 1 uses it", "derived_key");
}

// A flag's value, without CLI11's lists of the flags that it needs and excludes.
class BriefHelp : public CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string full = Formatter::make_option_opts(option);
    return full.substr(0, std::min(full.find(" Needs:"), full.find(" Excludes:")));
  }
};

// "PoRep-32GiB" and "porep-32 gib" are porep-32g.
std::string plain_name(std::string name) {
  name = CLI::detail::to_lower(name);
  std::erase(name, ' ');
  if (name.ends_with("ib")) name.resize(name.size() - 2);
  return name;
}

class Parser {
 public:
  explicit Parser(Options& options) : options_(options) {
    app_.set_version_flag("-V,--version", "filprove " FILPROVE_VERSION);
    app_.formatter(std::make_shared<BriefHelp>());
    app_.get_formatter()->column_width(36);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.require_subcommand(0, 1);
    app_.footer("Without a command filprove serves, as cuzk does.");
    add_common(app_);
    add_listeners(app_);
    add_proving_commands();
    add_params_commands();
    add_bench_commands();
    add_server(add_command(app_, "status", run_status, "Show a daemon's devices, keys and queue"))
        ->required();
    add_command(app_, "doctor", run_doctor, "Check this machine and say what to fix");
  }

  void parse(int count, const char* const* arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& help) {
      app_.exit(help);
      options_.command = nullptr;
      return;
    } catch (const CLI::ParseError& error) {
      std::string_view cause = error.what();
      if (cause.starts_with("filprove: ")) cause.remove_prefix(cause.find(' ') + 1);
      fail(Fault::kUsage, cause, "; see --help");
    }
    if (options_.command == nullptr) options_.command = run_serve;
    if (options_.command != run_serve && !(options_.listen + options_.status_listen).empty()) {
      fail(Fault::kUsage, "--listen and --status-listen belong to serve; a client takes --server");
    }
  }

 private:
  CLI::App& add_command(CLI::App& parent, const std::string& name, Command command,
                        const std::string& help) {
    CLI::App& app = *parent.add_subcommand(name, help)->footer("");
    app.preparse_callback([this, command](size_t /*remaining*/) { options_.command = command; });
    add_common(app);
    return app;
  }

  void add_common(CLI::App& app) {
    Options& o = options_;
    for (CLI::Option* option : {
             add_text(app, "-c,--config", o.config, "FILE", "Configuration file, in TOML"),
             add_text(app, "--params", o.params, "DIR", "Folder of keys"),
             app.add_flag("--dev-params", o.dev_params,
                          "Accept keys that are not the official ones"),
             add_text(app, "--backend", o.backend, "auto|cuda|cpu", "Where to compute"),
             add_text(app, "--vram-limit", o.vram_limit, "SIZE", "Most memory to take on a GPU"),
             add_text(app, "--memory-limit", o.memory_limit, "SIZE", "Budget of host memory"),
             app.add_flag("--json", o.json, "Print the result as JSON"),
             add_text(app, "--log-level", o.log_level, "LEVEL", "debug, info, warn, error or off"),
             add_text(app, "--log-format", o.log_format, "text|json", "Form of the log"),
         }) {
      option->group("COMMON OPTIONS");
    }
  }

  void add_listeners(CLI::App& app) {
    add_text(app, "-l,--listen", options_.listen, "ADDR", "gRPC address: unix://PATH or IP:PORT");
    add_text(app, "--status-listen", options_.status_listen, "ADDR",
             "HTTP address of the status page and metrics");
  }

  void add_tuning(CLI::App& app, const std::string& help = "Change a tuning choice") {
    add_settings(app, "--set", options_.settings, help);
    app.footer(settings_help());
  }

  void add_trace(CLI::App& app) {
    add_text(app, "--trace", options_.trace, "FILE", "Write a trace that Perfetto opens");
  }

  CLI::Option* add_circuit(CLI::App& app) {
    return add_text(app, "ID", options_.circuit, "",
                    "porep, snap, wpost or winning, then -2k, -8m, -512m, -32g or -64g")
        ->transform(plain_name);
  }

  CLI::Option* add_server(CLI::App& app) {
    Options& o = options_;
    CLI::Option* server =
        add_text(app, "--server", o.server, "ADDR", "A daemon: unix://PATH or HOST:PORT");
    add_text(app, "--tls-ca", o.tls_ca, "FILE", "Use TLS, and trust this authority")->needs(server);
    add_text(app, "--tls-cert", o.tls_cert, "FILE", "Client certificate")->needs("--tls-ca");
    add_text(app, "--tls-key", o.tls_key, "FILE", "Its key")->needs("--tls-cert");
    return server;
  }

  void add_job(CLI::App& app) {
    JobOptions& job = options_.job;
    CLI::Option* request =
        add_text(app, "--request", job.request, "FILE", "A SubmitProofRequest in protobuf JSON");
    for (CLI::Option* option : {
             add_text(app, "KIND", job.kind, "", "porep, snap, wpost or winning")
                 ->transform(plain_name),
             app.add_option("--input", job.inputs, "C1 output, or vanilla proofs in order")
                 ->type_name("FILE"),
             add_text(app, "--miner", job.miner, "ID", "Such as 1000 or f01000"),
             add_number(app, "--sector", job.sector, "Sector number"),
             add_number(app, "--proof-type", job.proof_type, "Registered proof number"),
             add_number(app, "--partition-index", job.partition_index,
                        "Which partition of a WindowPoSt", 0, UINT32_MAX),
             add_text(app, "--randomness", job.randomness, "HEX", "A PoSt's randomness"),
             add_text(app, "--comm-r-old", job.comm_r_old, "HEX|CID", "SnapDeals: the old replica"),
             add_text(app, "--comm-r-new", job.comm_r_new, "HEX|CID", "SnapDeals: the new replica"),
             add_text(app, "--comm-d-new", job.comm_d_new, "HEX|CID", "SnapDeals: the new data"),
         }) {
      option->excludes(request);
    }
  }

  void add_proving_commands() {
    Options& o = options_;
    CLI::App& serve = add_command(app_, "serve", run_serve, "Run the daemon");
    add_listeners(serve);
    add_tuning(serve);

    CLI::App& prove = add_command(app_, "prove", run_prove, "Prove here or through a daemon");
    add_job(prove);
    add_text(prove, "--out", o.out, "FILE", "Where the proof's bytes go")->required();
    add_text(prove, "--id", o.request_id, "TEXT", "The job's name in logs and status");
    add_text(prove, "--timeout", o.timeout, "TIME", "Give up after this long, as in 30m");
    add_trace(prove);
    add_tuning(prove);
    add_server(prove)->excludes("--set");

    CLI::App& verify = add_command(app_, "verify", run_verify, "Verify a proof; needs the .vk");
    add_job(verify);
    add_text(verify, "--proof", o.proof, "FILE", "The proof's bytes")->required();

    add_job(add_command(app_, "check", run_check, "Check a job's input, without any key"));

    CLI::App& circuit = add_command(app_, "circuit", run_circuit, "Show a circuit's size");
    add_circuit(circuit)->required();
    circuit.add_flag("--digest", o.digest, "Also hash every row");

    CLI::App& sample = add_command(app_, "sample", run_sample, "Make a valid request");
    add_circuit(sample)->required();
    add_text(sample, "--out", o.out, "FILE", "Where the request goes")->required();
    add_number(sample, "--seed", o.seed, "The same seed gives the same request [0]");
  }

  void add_params_commands() {
    CLI::App& params = add_command(app_, "params", nullptr, "List, check and make keys");
    params.require_subcommand(1);
    add_command(params, "list", run_params_list, "Show which keys are there");
    add_circuit(add_command(params, "check", run_params_check, "Check the digests of keys"));
    CLI::App& generate =
        add_command(params, "generate", run_params_generate, "Make an insecure development key");
    add_circuit(generate)->required();
    generate.add_flag("--derived", options_.derived, "Also write the derived key");
    add_circuit(add_command(params, "derive", run_params_derive,
                            "Make the derived key, with which proofs are faster"))
        ->required();
  }

  void add_measuring(CLI::App& app) {
    constexpr uint64_t kMostRuns = 1'000'000;
    add_number(app, "--warmup", options_.bench.warmup, "Proofs before timing starts [1]", 0,
               kMostRuns);
    add_number(app, "--seed", options_.seed, "Seed of the first sample [0]");
    add_text(app, "--out", options_.out, "DIR", "Keep the requests, proofs and report here");
    app.add_flag("--derived", options_.derived, "If it makes a key, also make the derived key");
    add_trace(app);
  }

  void add_threshold(CLI::App& app) {
    app.add_option("--threshold", options_.bench.threshold_percent, "Least change that counts [5]")
        ->type_name("PERCENT")
        ->check(CLI::Range(0.0, 1000.0).description(""));
  }

  void add_bench_commands() {
    BenchOptions& o = options_.bench;
    CLI::App& bench = add_command(app_, "bench", run_bench, "Measure proofs, and compare runs");
    bench.require_subcommand(0, 1);
    add_circuit(bench);
    add_number(bench, "--runs,--count", o.runs, "Timed proofs [5]", 1, 1'000'000);
    add_number(bench, "--concurrency", o.concurrency, "Requests in flight [1]", 1, 256);
    add_measuring(bench);
    add_tuning(bench);
    add_server(bench)->excludes("--set", "--derived");

    CLI::App& compare =
        add_command(bench, "compare", run_bench_compare, "Compare two reports of bench --json");
    add_text(compare, "BEFORE", o.before, "FILE", "The earlier report")->required();
    add_text(compare, "AFTER", o.after, "FILE", "The later report")->required();
    add_threshold(compare);

    CLI::App& ablate =
        add_command(bench, "ablate", run_bench_ablate, "Rank settings by what each one costs");
    add_circuit(ablate)->required();
    add_tuning(ablate, "A setting to try alone, and with all the others");
    add_settings(ablate, "--base", o.base_settings, "A setting for every run, the baseline's too");
    add_number(ablate, "--rounds", o.rounds, "Proofs with each variant [3]", 1, 10'000);
    add_threshold(ablate);
    add_measuring(ablate);
  }

  Options& options_;
  CLI::App app_{"Groth16 proofs for Filecoin storage providers.", "filprove"};
};

}  // namespace

Options parse_arguments(int count, const char* const* arguments) {
  Options options;
  Parser(options).parse(count, arguments);
  return options;
}

}  // namespace filprove::cli
