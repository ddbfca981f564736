// How a command declares its flags and help. Only command.cpp includes CLI11.
//
// A command is a struct in a file of its own. Its fields receive its flags:
//
//   struct Greet {
//     void declare(Command& command) {
//       command.text("--name", name, "TEXT", "Whom to greet");
//       command.uses({"--json"});
//       command.examples({"greet --name world"});
//     }
//     int run(const Options& options) const;  // returns the exit status, or throws
//     std::string name;
//   };
//   void add_greet(Command& parent) { parent.add<Greet>("greet", "Say hello"); }
//
// commands.h lists these functions. A struct without run() only groups its subcommands.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace filprove::cli {

// Other flags are named as on the command line, and must have been declared already.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag& required();
  Flag& needs(const std::string& other);
  Flag& excludes(const std::string& other);
  // A list that takes one value each time the flag is given.
  Flag& one_at_a_time();
  // Reads "PoRep-32GiB" and "porep-32 gib" as porep-32g.
  Flag& circuit_name();

 private:
  CLI::Option* option_;
};

// What the command line asks for.
struct Invocation {
  Options options;
  // Empty when help or the version was asked for, and has been printed.
  std::function<int(const Options&)> run;
};

// A name without dashes, such as "ID", is a positional argument. `type` names the value in help.
class Command {
 public:
  Command(CLI::App& app, Invocation& invocation) : app_(app), invocation_(invocation) {}

  // Refuses an empty value, which is most often an unset shell variable.
  Flag text(const std::string& name, std::string& value, const std::string& type,
            const std::string& help);
  Flag list(const std::string& name, std::vector<std::string>& values, const std::string& type,
            const std::string& help);
  Flag flag(const std::string& name, bool& value, const std::string& help);
  Flag percent(const std::string& name, double& value, const std::string& help);
  // For a uint64_t, or an optional one.
  template <class Number>
  Flag number(const std::string& name, Number& value, const std::string& help, uint64_t lowest = 0,
              uint64_t highest = UINT64_MAX) {
    return add_number(name, [&value](uint64_t given) { value = given; }, help, lowest, highest);
  }
  // Those of the common flags that mean something here, besides the log's. --help hides the others,
  // but they are accepted. Without this call it shows them all.
  void uses(const std::vector<std::string>& flags);
  // Command lines for --help, each without the program's name.
  void examples(const std::vector<std::string>& lines);
  // Adds a paragraph below the flags in --help.
  void footer(const std::string& text);
  // For flags that several commands share.
  Options& options() { return invocation_.options; }

  template <class Subcommand>
  void add(const std::string& name, const std::string& help) {
    const auto self = std::make_shared<Subcommand>();
    decltype(Invocation::run) run;
    if constexpr (requires { &Subcommand::run; }) {
      run = [self](const Options& options) { return self->run(options); };
    }
    Command command = add_subcommand(name, help, std::move(run));
    self->declare(command);
  }

 private:
  Flag add_number(const std::string& name, std::function<void(uint64_t)> take,
                  const std::string& help, uint64_t lowest, uint64_t highest);
  Command add_subcommand(const std::string& name, const std::string& help,
                         decltype(Invocation::run) run);

  CLI::App& app_;
  Invocation& invocation_;
};

// Throws kUsage.
Invocation parse_arguments(int count, const char* const* arguments);

}  // namespace filprove::cli
