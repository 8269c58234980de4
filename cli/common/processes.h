// The processes that share a subcommand's work, when mpirun has started several.
#pragma once

#include <optional>
#include <string>

#include "support/outside_job/workers.h"

namespace mpitap::cli {

// The command links no MPI. If it is one of many, or a back end is named, it becomes that back end's build of
// itself, with the same arguments. There, and otherwise, this returns.
support::WorkerGroup& joinProcesses(const std::optional<std::string>& backEndName);

// Runs the command, and says what it throws. Each build has its own, and its own joinProcesses().
int runCommand(int argc, char** argv, int (*command)(int, char**));

}  // namespace mpitap::cli
