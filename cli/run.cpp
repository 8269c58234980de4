// mpitap run: becomes the program, with the library preloaded and the settings in its environment.
#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "cli/common/installation.h"
#include "cli/common/program.h"
#include "cli/common/subcommand.h"
#include "recorder/output/messages.h"
#include "recorder/settings.h"
#include "support/in_job/libraries.h"
#include "support/in_job/text.h"

namespace mpitap::cli::run_command {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  std::vector<std::optional<std::string>> values{recorder::all().size()};
  std::deque<bool> flags = std::deque<bool>(recorder::all().size());  // in place of a value
  std::vector<std::string> command;
} arguments;

// Only a back end knows which functions are local.
bool canExclude(const std::string& typed) {
  for (const BackEnd& backEnd : backEnds()) {
    void* const library = dlopen((backEnd.folder + "/backend.so").c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) continue;  // its MPI's module is not loaded
    std::istringstream lines(reinterpret_cast<const char* (*)()>(dlsym(library, "mpitap_coverage"))());
    for (std::string name, treatment, reason; std::getline(lines >> name >> treatment, reason);) {
      if (recorder::namesFunction(typed, name)) return treatment != "handled";
    }
  }
  return false;
}

// Checks each setting, from its option or else its variable, and leaves it in the environment.
recorder::Settings exportSettings() {
  std::vector<std::string> leftToTheLibrary;
  recorder::Settings chosen = recorder::siteDefaults(leftToTheLibrary);
  chosen.excluded.clear();
  for (std::size_t i = 0; i < recorder::all().size(); ++i) {
    const recorder::Setting& setting = recorder::all()[i];
    const std::optional<std::string> option = arguments.flags[i] ? "on" : arguments.values[i];
    const std::string value = option.value_or(support::variable(setting.variable));
    if (!option && support::trimmed(value).empty()) continue;
    const char* const name = option ? std::strstr(setting.option, "--") : setting.variable;
    if (const std::string complaint = apply(setting, name, value, chosen); !complaint.empty())
      throw std::runtime_error(complaint);
    for (const std::string& typed : std::exchange(chosen.excluded, {})) {
      if (!canExclude(typed)) throw std::runtime_error(recorder::complaintAboutExcluded(name, typed));
    }
    setenv(setting.variable, value.c_str(), 1);
  }
  std::error_code noWorkingFolder;  // the library says so, and the job runs untraced
  const fs::path output = fs::absolute(chosen.output, noWorkingFolder);
  if (!noWorkingFolder) chosen.output = output.lexically_normal();
  setenv("MPITAP_OUTPUT", chosen.output.c_str(), 1);
  // This job is traced, though its user has turned the site's tracing off. The site's prolog knows this word.
  if (recorder::isSiteOff()) setenv(recorder::kSiteVariable, "run", 1);
  return chosen;
}

void prepend(const char* variable, const std::string& entry) {
  const std::string rest = support::variable(variable);
  if (!(':' + rest + ':').starts_with(':' + entry + ':'))
    setenv(variable, (rest.empty() ? entry : entry + ':' + rest).c_str(), 1);
}

// Before other tools' layers, so that mpitap sees the program's calls and not theirs. Only a sanitizer's
// runtime insists on being first. Another copy of mpitap, such as the site's, gives way.
void addToPreloads(const char* variable, const std::string& entry) {
  std::vector<std::string> entries =
      absl::StrSplit(support::variable(variable), absl::ByAnyChar(": "), absl::SkipEmpty());
  std::erase_if(entries,
                [](const std::string& path) { return support::fileNameBegins(path, {"libmpitap.so"}); });
  const auto others = std::stable_partition(entries.begin(), entries.end(), [](const std::string& path) {
    return support::fileNameBegins(path, {"libasan.", "libtsan.", "liblsan.", "libhwasan.", "libclang_rt."});
  });
  entries.insert(others, entry);
  setenv(variable, support::joined(entries, ":").c_str(), 1);
}

void preload() {
  const fs::path library = libraryFolder() / "libmpitap.so";
  if (!fs::exists(library))
    throw std::runtime_error(fmt::format("{} is missing; install mpitap again", library.string()));
  if (library.string().find_first_of(":;") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "the loader cannot preload {}: move mpitap to a path without ':' or ';'", library.string()));
  }
  // LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not.
  const bool hasSpace = library.string().find(' ') != std::string::npos;
  if (hasSpace) prepend("LD_LIBRARY_PATH", library.parent_path());
  const std::string entry = hasSpace ? library.filename() : library;
  addToPreloads("LD_PRELOAD", entry);
  // A site's prolog keeps mpitap out of containers by these, but this user asks for it.
  for (const char* const variable : {"APPTAINERENV_LD_PRELOAD", "SINGULARITYENV_LD_PRELOAD"}) {
    if (std::getenv(variable) != nullptr) addToPreloads(variable, entry);
  }
  prepend("ASAN_OPTIONS", recorder::kSanitizerOption);  // for a program that has default options of its own
}

// Other launchers pass the whole environment on to other hosts; Open MPI's must be told.
void forwardToOtherHosts(std::vector<std::string>& command) {
  std::vector<std::string> names{"LD_PRELOAD", recorder::kMpiSeenVariable};
  if (libraryFolder().string().find(' ') != std::string::npos) names.emplace_back("LD_LIBRARY_PATH");
  std::ranges::copy(recorder::allVariables(), std::back_inserter(names));
  std::erase_if(names, [](const std::string& name) { return std::getenv(name.c_str()) == nullptr; });

  // It refuses -x beside its own list of variables.
  constexpr const char* kList = "mca_base_env_list";
  const std::string listVariable = std::string("OMPI_MCA_") + kList;
  const std::string more = ';' + support::joined(names, ";");
  if (const auto list = std::ranges::find(command, kList); command.end() - list > 1) {
    list[1] += more;
  } else if (const std::string given = support::variable(listVariable.c_str()); !given.empty()) {
    setenv(listVariable.c_str(), (given + more).c_str(), 1);
  } else {
    for (std::size_t i = command.size(); i-- > 0;) {
      if (i > 0 && command[i] != ":") continue;  // each program of the job has its own options
      for (const std::string& name : names)
        command.insert(command.begin() + static_cast<std::ptrdiff_t>(i) + 1, {"-x", name});
    }
  }
}

int run() {
  const recorder::Settings chosen = exportSettings();
  preload();
  std::vector<std::string> command = arguments.command;
  const std::optional<fs::path> program = findProgram(command[0]);
  if (program && launch().value_or(Launch{}).rank == 0) warnIfNoMpiIsSeen(*program, chosen.output);
  if (program && isOpenMpiLauncher(*program)) forwardToOtherHosts(command);
  const int error = exec(command);
  recorder::markMpiSeen();  // the watcher has nothing to add
  const char* const why = program && error == ENOENT ? "its interpreter is missing" : std::strerror(error);
  say(fmt::format("cannot run {}: {}", command[0], why));
  return error == ENOENT ? 127 : 126;  // as a shell does
}

Subcommand describe() {
  Subcommand subcommand{"run",
                        "Run a program, or mpirun, with tracing",
                        "mpirun -n 4 mpitap run -o trace --format otf2,paje -- ./solver input",
                        {},
                        run};
  for (std::size_t i = 0; i < recorder::all().size(); ++i) {
    const recorder::Setting& setting = recorder::all()[i];
    const std::string help = fmt::format("{} [{}]", setting.help, setting.variable);
    subcommand.options.push_back(setting.valueName != nullptr
                                     ? Option{setting.option, &arguments.values[i], help, setting.valueName}
                                     : Option{setting.option, &arguments.flags[i], help});
  }
  subcommand.options.push_back(
      {"PROGRAM", &arguments.command, "After --, the program and its arguments", "", true});
  return subcommand;
}

const Registration registration(describe());

}  // namespace
}  // namespace mpitap::cli::run_command
