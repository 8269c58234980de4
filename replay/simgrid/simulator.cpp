#include "replay/simgrid/simulator.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "replay/simgrid/actions.h"
#include "support/outside_job/words.h"
#include "trace/problems.h"

namespace mpitap::replay {
namespace fs = std::filesystem;
namespace {

constexpr const char* kLog = "smpirun.log";
constexpr std::string_view kEnd = "Simulation time ";
constexpr std::size_t kLinesShown = 4;

// Returns whether it exited with 0. `log` is relative to `folder`.
bool runSmpirun(std::vector<std::string> arguments, const fs::path& folder, const char* log) {
  constexpr int kNotFound = 127;
  // posix_spawn can change the folder only since glibc 2.29.
  arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(cd "$0" && exec smpirun "$@")", folder});
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder / log).c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start smpirun");
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotFound) {
    throw std::runtime_error(
        "predict needs SimGrid, and there is no smpirun on PATH; on Debian or Ubuntu, "
        "install libsimgrid-dev");
  }
  return status == 0;
}

}  // namespace

void requireSimGrid() { runSmpirun({"-version"}, ".", "/dev/null"); }

// SimGrid shares a link out anew at the end of each message, which takes cubic time for a burst of them.
Tuning tuningFor(const Plan& plan) {
  constexpr std::size_t kManyRequests = 2000;
  constexpr int kMessagesOnALink = 64;
  if (plan.mostOpen < kManyRequests) return {};
  return {{fmt::format("--cfg=maxmin/concurrency-limit:{}", kMessagesOnALink)},
          fmt::format("a rank has {} requests open at once, and SimGrid's time grows with the square of that "
                      "number; to keep it down, a simulated link carries at most {} messages at a time",
                      support::countWords(plan.mostOpen), kMessagesOnALink)};
}

double simulate(const fs::path& folder, int ranks, const fs::path& platform,
                const std::optional<fs::path>& hostFile, const Tuning& tuning) {
  std::vector<std::string> arguments{"-quiet",  "-np",     std::to_string(ranks), "-platform", platform,
                                     "-replay", kIndexFile};
  if (hostFile) arguments.insert(arguments.end(), {"-hostfile", *hostFile});
  arguments.insert(arguments.begin(), tuning.options.begin(), tuning.options.end());
  const bool exitedWell = runSmpirun(arguments, folder, kLog);

  std::optional<double> seconds;
  bool deadlock = false;
  std::vector<std::string> complaints;
  std::ifstream log(folder / kLog);
  for (std::string line; std::getline(log, line);) {
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    if (has(kEnd)) seconds = std::strtod(line.c_str() + line.find(kEnd) + kEnd.size(), nullptr);
    deadlock = deadlock || has("Deadlock");
    if (!line.empty() && (deadlock || !has("/INFO]")) && complaints.size() < kLinesShown) {
      complaints.push_back("\n  " + support::printable(line.substr(0, 300)));
    }
  }
  if (exitedWell && seconds && !deadlock) return *seconds;  // a deadlock exits with 0 too
  throw std::runtime_error(fmt::format(
      "{}; smpirun said:{}", deadlock ? "the simulation ended in a deadlock" : "the simulation failed",
      fmt::join(complaints, "")));
}

}  // namespace mpitap::replay
