// The build of the command that users call.
#include <exception>
#include <vector>

#include "cli/common/installation.h"
#include "cli/common/processes.h"
#include "cli/common/subcommand.h"
#include "support/in_job/text.h"

namespace mpitap::cli {

support::WorkerGroup& joinProcesses(const std::optional<std::string>& backEndName) {
  if (backEndName || isOneOfMany()) execOnMpi(backEndName, "mpitap", givenArguments());
  if (support::variable("SLURM_PROCID") == "1" && !support::variable("SLURM_STEP_NUM_TASKS").empty() &&
      !launch())
    say("srun has given its tasks no MPI, so each does all of the work; add --mpi=pmix or --mpi=pmi2 to "
        "srun");
  static support::WorkerGroup alone;
  return alone;
}

int runCommand(int argc, char** argv, int (*command)(int, char**)) {
  try {
    givenArguments().assign(argv + 1, argv + argc);
    return command(argc, argv);
  } catch (const std::exception& error) {
    say(error.what());
    return kMisuse;
  }
}

}  // namespace mpitap::cli
