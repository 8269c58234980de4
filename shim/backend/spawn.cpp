// A spawned job gets a trace of its own. The launcher starts it, with the launcher's environment and not this
// rank's, so the settings have to go on its command line.
#include <unistd.h>

#include <string>
#include <vector>

#include "recorder/output/job_key.h"
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "shim/backend/lifecycle.h"
#include "support/in_job/text.h"
#include "wrappers/constructors.h"

namespace mpitap::shim {
namespace {

using namespace wrappers;  // NOLINT(*-using-namespace): handlers, like those in wrappers/
using recorder::output;
using recorder::state;

constexpr const char* kEnv = "/usr/bin/env";

bool hasKey(MPI_Info info, const char* key) {
  int length = 0;
  int found = 0;
  if (looksValid(info, MPI_INFO_NULL)) pmpi<Mpi::Info_get_valuelen>(info, key, &length, &found);
  return found != 0;
}

// What `env` must be given to start the program that MPI would have; empty if that is not certain.
std::string locate(const std::string& command, MPI_Info info) {
  const auto runs = [](const std::string& path) { return access(path.c_str(), X_OK) == 0; };
  if (command.find('=') != std::string::npos || !runs(kEnv)) return {};
  if (command.starts_with('/')) return runs(command) ? command : "";
  if (hasKey(info, "wdir") || hasKey(info, "path")) return {};
  if (command.find('/') != std::string::npos) return runs(command) ? command : "";
  const std::string path = support::variable("PATH") + ':';
  for (std::size_t start = 0, end = 0; (end = path.find(':', start)) != std::string::npos; start = end + 1) {
    if (runs(path.substr(start, end - start) + '/' + command)) return command;
  }
  return runs(command) ? "./" + command : "";
}

// A command and its arguments, as MPI takes them.
class Command {
 public:
  Command(const char* command, char** arguments, MPI_Info info, const std::string& job)
      : command_(command), arguments_(arguments) {
    const std::string program = command != nullptr ? locate(command, info) : "";
    if (program.empty()) {
      output().remark("spawn", "a spawned program runs untraced; give MPI_Comm_spawn its absolute path");
      return;
    }
    for (const char* const name : {"LD_PRELOAD", "LD_LIBRARY_PATH"}) forward(name);
    for (const std::string& name : recorder::allVariables()) forward(name.c_str());
    words_.push_back("MPITAP_OUTPUT=" + state().settings().output);
    words_.push_back(recorder::kSpawnVariable + ('=' + job));
    words_.push_back(program);
    for (char** word = arguments; word != MPI_ARGV_NULL && *word != nullptr; ++word)
      words_.emplace_back(*word);
    for (std::string& word : words_) pointers_.push_back(word.data());
    pointers_.push_back(nullptr);
  }

  char* command() const { return const_cast<char*>(words_.empty() ? command_ : kEnv); }
  char** arguments() { return words_.empty() ? arguments_ : pointers_.data(); }

 private:
  void forward(const char* name) {
    if (const std::string value = support::variable(name); !value.empty())
      words_.push_back(name + ('=' + value));
  }

  const char* command_;
  char** arguments_;
  std::vector<std::string> words_;
  std::vector<char*> pointers_;
};

std::string newJobName() {
  static std::atomic<int> spawned = 0;
  return support::variable(recorder::kSpawnVariable) + '/' + std::to_string(output().rank()) + '.' +
         std::to_string(spawned++);
}

// The commands mean something only at the root.
bool isRoot(MPI_Comm comm, int root) {
  const Communicator* const known = communicatorOf(comm);
  return known != nullptr && known->rank == root;
}

constexpr auto kSpawn = [](Call& call, const auto& real, const char* command, char** arguments, int processes,
                           MPI_Info info, int root, MPI_Comm comm, MPI_Comm* created, int* errors) {
  Construction construction(call, comm);
  std::optional<Command> traced;
  if (isRoot(comm, root)) recorder::slowPath([&] { traced.emplace(command, arguments, info, newJobName()); });
  const int result =
      traced ? real.with(traced->command(), traced->arguments(), processes, info, root, comm, created, errors)
             : real();
  return construction.derived(result, created);
};

constexpr auto kSpawnMany = [](Call& call, const auto& real, int count, char** commands, char*** arguments,
                               const int* processes, const MPI_Info* infos, int root, MPI_Comm comm,
                               MPI_Comm* created, int* errors) {
  Construction construction(call, comm);
  std::vector<Command> traced;
  std::vector<char*> newCommands;
  std::vector<char**> newArguments;
  std::array<char*, 1> noArguments{};
  if (isRoot(comm, root) && count > 0 && commands != nullptr && infos != nullptr) {
    recorder::slowPath([&] {
      const std::string job = newJobName();
      traced.reserve(count);
      for (int i = 0; i < count; ++i) {
        traced.emplace_back(commands[i], arguments == MPI_ARGVS_NULL ? noArguments.data() : arguments[i],
                            infos[i], job);
        newCommands.push_back(traced.back().command());
        newArguments.push_back(traced.back().arguments());
      }
    });
  }
  const bool rewritten = count > 0 && std::ssize(newArguments) == count;
  const int result = rewritten ? real.with(count, newCommands.data(), newArguments.data(), processes, infos,
                                           root, comm, created, errors)
                               : real();
  return construction.derived(result, created);
};

}  // namespace

void bindSpawn(Bindings& bindings) {
  MPITAP_BIND(Comm_spawn, Plain, kSpawn);
  MPITAP_BIND(Comm_spawn_multiple, Plain, kSpawnMany);
}

}  // namespace mpitap::shim
