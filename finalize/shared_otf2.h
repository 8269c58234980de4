// OTF2 at the end of a job, with each rank's child writing that rank's events.
// Only the leader opens the whole job. Its order tells a child what the archive calls the ids of the child's
// journal, how its ticks become the job's time, and what to leave out.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "finalize/output_budget.h"
#include "finalize/rendezvous.h"
#include "trace/job.h"
#include "trace/samples/sampled_code.h"

namespace mpitap::finalize {

// Returns what the archive lacks. The leader makes up for the ranks that have no working child, unless their
// journals have more than `mostBytes`.
std::vector<trace::Problem> leadOtf2(const trace::Job& job, const std::filesystem::path& anchor,
                                     Rendezvous& rendezvous, std::uint64_t mostBytes,
                                     const trace::SampledCode* samples, const OutputBudget& budget);

// Returns the report for the leader, also after a failure.
std::string followOtf2(const std::filesystem::path& traceFolder, const std::string& order,
                       const Rendezvous& rendezvous);

}  // namespace mpitap::finalize
