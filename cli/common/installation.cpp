#include "cli/common/installation.h"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <tuple>

#include "support/in_job/text.h"

namespace mpitap::cli {
namespace fs = std::filesystem;
namespace {

// Empty if it cannot be told.
fs::path librariesOfLauncher() {
  std::error_code error;
  const fs::path launcher = fs::read_symlink(fmt::format("/proc/{}/exe", getppid()), error);
  return error || launcher.filename() == "slurmstepd" ? fs::path()
                                                      : launcher.parent_path().parent_path() / "lib";
}

// The library that a back end's programs are to run with; empty if it is not on this host. Those of the
// portable tarball take the launcher's, or else the one that the loader finds.
std::string mpiLibraryOf(const BackEnd& backEnd) {
  std::error_code absent;
  if (backEnd.library.starts_with('/')) return fs::exists(backEnd.library, absent) ? backEnd.library : "";
  std::vector<std::string> names{backEnd.library};
  if (backEnd.family == "mpich") names.insert(names.end(), {"libmpich.so.12", "libmpi.so.0"});
  for (const fs::path& folder : {librariesOfLauncher(), fs::path()}) {
    for (const std::string& name : names) {
      if (dlopen((folder / name).c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr) return folder / name;
    }
  }
  return {};
}

// Smaller is better. Under PMIx, which any MPI may speak, only Open MPI is sure to.
auto unlikelihood(const BackEnd& backEnd, const std::string& family) {
  const auto isIn = [&](const std::string& folder) {
    return !folder.empty() && backEnd.library.starts_with(folder);
  };
  const std::vector<std::string> searched = absl::StrSplit(support::variable("LD_LIBRARY_PATH"), ':');
  return std::tuple(backEnd.family != (family.empty() ? "openmpi" : family), !isIn(librariesOfLauncher()),
                    std::ranges::none_of(searched, isIn));
}

BackEnd chooseBackEnd(const std::optional<std::string>& name) {
  std::vector<BackEnd> fitting = backEnds();
  std::vector<std::string> names;
  names.reserve(fitting.size());
  for (const BackEnd& backEnd : fitting) names.push_back(backEnd.name);
  const std::optional<Launch> launched = launch();
  const std::string family = launched.value_or(Launch{}).family;
  std::erase_if(fitting, [&](const BackEnd& backEnd) {
    return name ? backEnd.name != *name
                : !family.empty() && backEnd.family != family && backEnd.family != "abi";
  });
  std::ranges::stable_sort(fitting, {},
                           [&](const BackEnd& backEnd) { return unlikelihood(backEnd, family); });
  if (!launched && fitting.size() > 1) fitting.clear();
  for (const BackEnd& backEnd : fitting) {
    if (!mpiLibraryOf(backEnd).empty()) return backEnd;
  }
  if (!fitting.empty())
    throw std::runtime_error(
        fmt::format("cannot find {}; load your MPI's module, or name its folder in "
                    "LD_LIBRARY_PATH",
                    fitting[0].library));
  throw std::runtime_error(fmt::format(
      "{}: start this with mpirun, or with srun --mpi=pmix or pmi2; or choose with --mpi among: {}",
      name ? fmt::format("there is no back end '{}'", *name) : "cannot tell which MPI to use",
      fmt::join(names, ", ")));
}

}  // namespace

fs::path libraryFolder() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib"; }

std::vector<BackEnd> backEnds() { return support::backEndsIn(libraryFolder()); }

std::optional<Launch> launch() {
  constexpr std::array<std::pair<const char*, const char*>, 3> kRankVariables{
      {{"OMPI_COMM_WORLD_RANK", "openmpi"}, {"PMI_RANK", "mpich"}, {"PMIX_RANK", ""}}};
  for (const auto& [variable, family] : kRankVariables) {
    if (const char* rank = std::getenv(variable))
      return Launch{family, static_cast<int>(std::strtol(rank, nullptr, 10))};
  }
  return std::nullopt;
}

bool isOneOfMany() {
  for (const char* const variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* const size = std::getenv(variable)) return std::string_view(size) != "1" && launch();
  }
  return launch().has_value();
}

int exec(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  return errno;
}

void execOnMpi(const std::optional<std::string>& backEndName, const std::string& program,
               std::vector<std::string> arguments) {
  const BackEnd backEnd = chooseBackEnd(backEndName);
  if (!backEnd.library.starts_with('/'))
    setenv("LD_PRELOAD", (support::variable("LD_PRELOAD") + ':' + mpiLibraryOf(backEnd)).c_str(), 1);
  const std::string path = backEnd.folder + '/' + program;
  arguments.insert(arguments.begin(), path);
  throw std::system_error(exec(std::move(arguments)), std::generic_category(), "cannot start " + path);
}

}  // namespace mpitap::cli
