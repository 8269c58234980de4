// Finds the rest of mpitap from where this command is, so that the tree can be moved.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/in_job/back_ends.h"

namespace mpitap::cli {

using BackEnd = support::InstalledBackEnd;

std::filesystem::path libraryFolder();
std::vector<BackEnd> backEnds();

struct Launch {
  std::string family;  // empty if the launcher serves both, as Slurm's does
  int rank;
};

// What the environment says of the launcher that started this process, if one did.
std::optional<Launch> launch();
bool isOneOfMany();

// Replaces this process with the back end's `program`. The back end is the one named, or else the
// launcher's. Throws if that leaves a doubt.
[[noreturn]] void execOnMpi(const std::optional<std::string>& backEndName, const std::string& program,
                            std::vector<std::string> arguments);

// Replaces this process, searching PATH. Returns errno if it cannot.
int exec(std::vector<std::string> command);

}  // namespace mpitap::cli
