// What is wrong with how a job was started, and the setting that mends it.
#pragma once

#include <string>
#include <vector>

#include "analysis/results.h"

namespace mpitap::report {

struct LaunchNote {
  const char* kind;  // "reference_blas"
  std::string text;
  std::string advice;
};

std::vector<LaunchNote> launchNotes(const analysis::Results& report);

// What follows "without a core"; empty if the trace does not tell.
std::string shortageWords(const analysis::CoreShortage& shortage);
std::string shortageAdvice(const analysis::CoreShortage& shortage);

constexpr const char* kSharedMemoryAdvice =
    "Let MPI use shared memory: check OMPI_MCA_btl, UCX_TLS and FI_PROVIDER, and that the ranks share "
    "/dev/shm.";

}  // namespace mpitap::report
