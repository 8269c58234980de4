#include "cli/common/program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <thread>

#include "cli/common/subcommand.h"
#include "journal/format/format.h"
#include "recorder/settings.h"
#include "support/in_job/descriptors.h"
#include "support/in_job/text.h"

namespace mpitap::cli {
namespace fs = std::filesystem;
namespace {

// A zombie has ended, and whoever is to reap it may be waiting for the watcher to close stderr.
bool hasEnded(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  std::string line;
  while (std::getline(status, line) && !line.starts_with("State:")) continue;
  return !status || line.starts_with("State:\tZ");
}

// Ranks on other hosts cannot reach the witness file, but they may share the output folder.
bool hasTraceSince(const fs::path& output, fs::file_time_type start) {
  std::error_code missing;
  for (int serial = 0;; ++serial) {
    const std::string folder = output.string() + (serial == 0 ? "" : fmt::format(".{}", serial));
    if (!fs::exists(folder, missing)) return false;
    if (fs::last_write_time(journal::jobKeyPath(journal::journalFolder(folder)), missing) >= start)
      return true;
  }
}

bool isStatic(const fs::path& program) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<FILE, decltype(&std::fclose)> file(std::fopen(program.c_str(), "re"), &std::fclose);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      file ? elf_begin(fileno(file.get()), ELF_C_READ, nullptr) : nullptr, &elf_end);
  std::size_t segments = 0;
  if (!elf || elf_getphdrnum(elf.get(), &segments) != 0) return false;  // a script
  for (std::size_t i = 0; i < segments; ++i) {
    GElf_Phdr segment{};
    if (gelf_getphdr(elf.get(), static_cast<int>(i), &segment) != nullptr && segment.p_type == PT_INTERP)
      return false;
  }
  return segments > 0;
}

// A program that cannot be preloaded may yet start others that can, so this is said only at its end.
const char* whyNoMpiIsSeen(const fs::path& program) {
  if (isStatic(program)) return "it is linked statically; link it with MPI's shared library";
  struct stat file {};
  stat(program.c_str(), &file);
  if (((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
      ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()))
    return "it is set-user-ID or set-group-ID, so the loader ignores LD_PRELOAD; run a plain copy";
  return "it ended before it started MPI, or MPI is linked in statically or opened with dlmopen, or a script "
         "or container on the way drops LD_PRELOAD";
}

void watch(pid_t process, const fs::path& program, const fs::path& output, const fs::path& witness) {
  setsid();  // the launcher ends the program's process group
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  support::closeDescriptorsFrom(STDERR_FILENO + 1);
  std::error_code gone;
  const fs::file_time_type start = fs::last_write_time(witness, gone);
  while (fs::exists(witness, gone) && !hasEnded(process))
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  if (fs::remove(witness, gone) && !hasTraceSince(output, start)) {
    say(fmt::format("no MPI call was seen in {} on this host, so there is no trace in {}: {}",
                    program.filename().string(), output.string(), whyNoMpiIsSeen(program)));
  }
}

}  // namespace

std::optional<fs::path> findProgram(const std::string& name) {
  const bool hasFolder = name.find('/') != std::string::npos;
  std::istringstream folders(hasFolder ? "." : support::variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path path = fs::path(folder) / name;
    std::error_code missing;
    if (fs::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

bool isOpenMpiLauncher(const fs::path& program) {
  const fs::path real = fs::canonical(program);
  const std::string name = real.filename();
  return name == "orterun" || name == "prterun" ||
         (name == "mpirun" && fs::exists(real.parent_path() / "ompi_info"));
}

void warnIfNoMpiIsSeen(const fs::path& program, const fs::path& output) {
  if (std::getenv(recorder::kMpiSeenVariable) != nullptr) return;  // an outer `mpitap run` is watching
  std::string witness = fmt::format("{}/{}XXXXXX", support::temporaryFolder(), recorder::kMpiSeenPrefix);
  const int file = mkstemp(witness.data());
  if (file < 0) return;
  close(file);
  setenv(recorder::kMpiSeenVariable, witness.c_str(), 1);
  const pid_t process = getpid();
  const pid_t child = fork();
  if (child != 0) return void(waitpid(child, nullptr, 0));
  if (fork() == 0) watch(process, program, output, witness);
  _exit(0);
}

}  // namespace mpitap::cli
