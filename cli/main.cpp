#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>

#include "cli/common/processes.h"
#include "cli/common/subcommand.h"
#include "cli/common/version.h"
#include "support/in_job/system.h"

namespace mpitap::cli {
namespace {

void addOption(CLI::App& command, const Option& option) {
  CLI::Option* const added = std::visit(
      [&]<class Value>(Value* target) {
        if constexpr (std::is_same_v<Value, bool>) {
          return command.add_flag(option.names, *target, option.help);
        } else {
          return command.add_option(option.names, *target, option.help)->type_name(option.valueName);
        }
      },
      option.target);
  added->required(option.required);
  if (option.names.starts_with('-')) added->allow_extra_args(false);
  if (!option.choices.empty()) added->transform(CLI::IsMember(option.choices, CLI::ignore_case));
}

int dispatch(int argc, char** argv) {
  CLI::App app("Traces an unchanged MPI job, and tells where its time went.", "mpitap");
  app.set_version_flag("--version", versionText);
  app.require_subcommand(0, 1);
  app.footer("Example:\n  mpirun -n 4 mpitap run -- ./solver input\n  mpitap report mpitap-trace");
  std::ranges::sort(subcommands(), {}, &Subcommand::name);
  for (const Subcommand& subcommand : subcommands()) {
    CLI::App* const command = app.add_subcommand(subcommand.name, subcommand.summary);
    command->footer("Example:\n  " + subcommand.example)
        ->group(subcommand.summary.empty() ? "" : "Subcommands");
    for (const Option& option : subcommand.options) addOption(*command, option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    // An unknown option's value is taken for the next argument, so CLI11 blames what follows.
    const auto unused = app.remaining(true);
    const auto unknown = std::ranges::find_if(
        unused, [](const std::string& word) { return word.starts_with('-') && word != "--"; });
    say(fmt::format("{}; see 'mpitap {}--help'",
                    unknown != unused.end() ? "unknown option " + *unknown : error.what(),
                    chosen.empty() ? "" : chosen[0]->get_name() + ' '));
    return kMisuse;
  }
  for (const Subcommand& subcommand : subcommands()) {
    if (app.got_subcommand(subcommand.name)) return subcommand.run();
  }
  say("name a subcommand; see 'mpitap --help'");
  return kMisuse;
}

}  // namespace

std::vector<Subcommand>& subcommands() {
  static std::vector<Subcommand> all;
  return all;
}

std::vector<std::string>& givenArguments() {
  static std::vector<std::string> all;
  return all;
}

void say(const std::string& text) { std::fputs(("mpitap: " + text + '\n').c_str(), stderr); }

}  // namespace mpitap::cli

int main(int argc, char** argv) {
  const auto run = [&] {
    return mpitap::cli::runCommand(argc, argv, [](int count, char** words) {
      const int status = mpitap::cli::dispatch(count, words);
      if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
        throw std::runtime_error("cannot write to stdout");
      return status;
    });
  };
  // `run` becomes the program, which must find its process as the launcher made it.
  return argc > 1 && std::string_view(argv[1]) == "run" ? run() : mpitap::support::withUsualStack(run);
}
