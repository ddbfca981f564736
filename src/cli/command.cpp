#include "cli/command.h"

#include <absl/strings/str_join.h>

#include <CLI/CLI.hpp>
#include <format>
#include <iostream>

#include "base/bytes.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "filecoin/circuit_spelling.h"
#include "frontends/address.h"
#include "telemetry/build_info.h"
#include "telemetry/wall_time.h"

namespace filprove::cli {
namespace {

constexpr const char* kCommonGroup = "COMMON OPTIONS";

class BriefHelp : public CLI::Formatter {
  std::string make_usage(const CLI::App* app, std::string name) const override {
    return "Usage: " + CLI::detail::trim_copy(Formatter::make_usage(app, std::move(name))) + '\n';
  }

  // A flag's value, without CLI11's lists of the flags that it needs and excludes.
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string full = Formatter::make_option_opts(option);
    return full.substr(0, std::min(full.find(" Needs:"), full.find(" Excludes:")));
  }
};

// A value is read by the name of its type, here, so that a refusal names its flag.
CLI::Option* with_type(CLI::Option* option, const std::string& type) {
  return option->type_name(type)->transform([option, type](const std::string& text) -> std::string {
    try {
      if (text.empty()) fail(Fault::kUsage, "the value is empty");
      if (type == "FILE" || type == "DIR") return user_path(text);
      if (type == "ADDR") frontends::Address::parse(text);
      if (type == "DURATION") parse_duration(text);
      if (type == "TIME") telemetry::parse_wall_time(text, telemetry::wall_now());
      return text;
    } catch (const Error& error) {
      // CLI11 would leave out the name of a flag that the help hides.
      if (option->get_group().empty())
        throw error.prefixed("--" + option->get_single_name() + ": ");
      throw CLI::ValidationError(error.what());
    }
  });
}

void add_common_flags(CLI::App& app, Invocation& invocation) {
  const std::string usual_group = app.option_defaults()->get_group();
  app.option_defaults()->group(kCommonGroup);
  Command command(app, invocation);
  Options& o = invocation.options;
  command.text("-c,--config", o.config, "FILE",
               "Configuration file [/data/zk/cuzk.toml, or else /etc/filprove.toml]");
  command.text("--params", o.params, "DIR", "Folder of keys");
  command.flag("--dev-params", o.dev_params, "Accept keys that are not the official ones");
  command.text("--backend", o.backend, "auto|cuda|cpu", "Where to compute");
  command.text("--vram-limit", o.vram_limit, "SIZE", "Limit on GPU memory, for each card");
  command.text("--memory-limit", o.memory_limit, "SIZE", "Budget of host memory");
  command.flag("--json", o.json, "Print the result as JSON");
  command.text("--log-level", o.log_level, "LEVEL", "debug, info, warn, error or off");
  command.text("--log-format", o.log_format, "text|json", "Format of the log");
  app.option_defaults()->group(usual_group);
}

// Hidden from --help; they are still accepted.
void hide_flags(CLI::App& app, const std::function<bool(const CLI::Option&)>& is_hidden) {
  for (CLI::Option* option : app.get_options()) {
    if (option != app.get_help_ptr() && option != app.get_version_ptr() && is_hidden(*option)) {
      option->group("");
    }
  }
}

[[noreturn]] void fail_unknown_command(const CLI::App& parent, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : parent.get_subcommands({})) names.push_back(command->get_name());
  fail(Fault::kUsage, "unknown command '", word, "'; ", parent.get_name(), " has ",
       names.empty() ? "none of its own" : absl::StrJoin(names, ", "));
}

// Throws if the first word that the parser could not place stands where a command should.
void reject_unknown_command(const CLI::App& root) {
  const CLI::App* app = &root;
  for (;; app = app->get_subcommands().front()) {
    const std::vector<std::string> rest = app->remaining();
    if (!rest.empty() && !rest.front().starts_with('-') && !app->get_subcommands({}).empty()) {
      fail_unknown_command(*app, rest.front());
    }
    if (app->get_subcommands().empty()) return;
  }
}

void print_help(const CLI::App& root, const std::vector<std::string>& path) {
  const CLI::App* app = &root;
  std::vector<std::string> names = {root.get_name()};
  for (const std::string& word : path) {
    const CLI::App* command = app->get_subcommand_no_throw(word);
    if (command == nullptr) fail_unknown_command(*app, word);
    names.push_back(command->get_name());
    app = command;
  }
  std::cout << app->get_formatter()->make_help(app, absl::StrJoin(names, " "),
                                               CLI::AppFormatMode::Normal);
}

}  // namespace

Flag& Flag::required() {
  option_->required();
  return *this;
}

Flag& Flag::needs(const std::string& other) {
  option_->needs(other);
  return *this;
}

Flag& Flag::excludes(const std::string& other) {
  option_->excludes(other);
  return *this;
}

Flag& Flag::one_at_a_time() {
  option_->allow_extra_args(false);
  return *this;
}

Flag& Flag::circuit_name() {
  option_->transform(filecoin::usual_circuit_spelling);
  return *this;
}

Flag Command::text(const std::string& name, std::string& value, const std::string& type,
                   const std::string& help) {
  return Flag(with_type(app_.add_option(name, value, help), type));
}

Flag Command::list(const std::string& name, std::vector<std::string>& values,
                   const std::string& type, const std::string& help) {
  return Flag(with_type(app_.add_option(name, values, help), type));
}

Flag Command::flag(const std::string& name, bool& value, const std::string& help) {
  return Flag(app_.add_flag(name, value, help));
}

Flag Command::percent(const std::string& name, double& value, const std::string& help) {
  return Flag(app_.add_option(name, value, help)
                  ->type_name("PERCENT")
                  ->check(CLI::Range(0.0, 1000.0).description("")));
}

// Always decimal: CLI11 would read sector 010 as 8.
Flag Command::add_number(const std::string& name, std::function<void(uint64_t)> take,
                         const std::string& help, uint64_t lowest, uint64_t highest) {
  const auto read = [take = std::move(take), name, lowest, highest](const std::string& text) {
    const auto number = whole_number<uint64_t>(text);
    if (!number || *number < lowest || *number > highest) {
      fail(Fault::kUsage, name, " takes a whole number from ", lowest,
           highest == UINT64_MAX ? " up" : concat(" to ", highest), ", not '", text, "'");
    }
    take(*number);
  };
  return Flag(app_.add_option_function<std::string>(name, read, help)->type_name("N"));
}

void Command::uses(const std::vector<std::string>& flags) {
  hide_flags(app_, [&](const CLI::Option& option) {
    const std::string name = option.get_name();
    return option.get_group() == kCommonGroup && !name.starts_with("--log-") &&
           std::ranges::find(flags, name) == flags.end();
  });
}

void Command::examples(const std::vector<std::string>& lines) {
  std::string text = lines.size() > 1 ? "Examples:" : "Example:";
  for (const std::string& line : lines) text += "\n  filprove " + line;
  footer(text);
}

void Command::footer(const std::string& text) {
  const std::string before = app_.get_footer();
  app_.footer(before.empty() ? text : before + "\n\n" + text);
}

Command Command::add_subcommand(const std::string& name, const std::string& help,
                                decltype(Invocation::run) run) {
  CLI::App& app = *app_.add_subcommand(name, help)->footer("");
  const bool is_group = !run;
  app.require_subcommand(is_group ? 1 : 0, 1);
  app.preparse_callback([&invocation = invocation_, run = std::move(run)](size_t /*remaining*/) {
    invocation.run = run;
  });
  add_common_flags(app, invocation_);
  hide_flags(app, [&](const CLI::Option& /*option*/) { return is_group; });
  return {app, invocation_};
}

Invocation parse_arguments(int count, const char* const* arguments) {
  Invocation invocation;
  CLI::App app("Groth16 proofs for Filecoin storage providers.", "filprove");
  app.set_version_flag("-V,--version",
                       std::format("filprove {} ({})", telemetry::version(), telemetry::commit()));
  app.formatter(std::make_shared<BriefHelp>());
  app.get_formatter()->column_width(36);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("POSITIONALS", "ARGUMENTS");
  app.get_formatter()->enable_footer_formatting(false);
  app.require_subcommand(0, 1);
  app.group("COMMANDS");
  add_common_flags(app, invocation);
  Command root(app, invocation);
  invocation.run = serve_by_default(root);
  hide_flags(app, [](const CLI::Option& /*option*/) { return true; });
  for (const auto add : kCommands) add(root);
  std::vector<std::string> topic;
  CLI::App& help = *app.add_subcommand("help", "Show a command's flags, with an example");
  help.add_option("COMMAND", topic, "Such as prove, or params fetch")->type_name("");
  Command(help, invocation).examples({"help params fetch"});
  root.footer("Without a command filprove serves, as cuzk does, and takes the flags of serve.");
  root.examples({"params fetch 32GiB", "doctor --full", "serve", "help prove"});

  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    reject_unknown_command(app);
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    reject_unknown_command(app);
    std::string_view cause = error.what();
    if (cause.starts_with("filprove: ")) cause.remove_prefix(cause.find(' ') + 1);
    fail(Fault::kUsage, cause, "; see --help");
  }
  if (help.parsed()) {
    print_help(app, topic);
    return {};
  }
  const bool serves = app.get_subcommands().empty() || app.got_subcommand("serve");
  if (!serves && app.count("--listen") + app.count("--status-listen") > 0) {
    fail(Fault::kUsage, "--listen and --status-listen belong to serve; a client takes --server");
  }
  return invocation;
}

}  // namespace filprove::cli
