// Aligning clocks at the end of a job, without any process reading all ranks. Each child writes its rank's
// timetable to a file. Then each finds the bounds in the sheets of some keys, and the leader fits the clocks.
#pragma once

#include <filesystem>
#include <string>

#include "finalize/rendezvous.h"
#include "trace/job.h"

namespace mpitap::finalize {

// The job was opened without aligning its clocks. If a child fails, the leader reads all ranks itself.
void leadAlignment(trace::Job& job, Rendezvous& rendezvous);

// Each returns the report for the leader.
std::string followTimetable(const std::filesystem::path& traceFolder, const std::string& order,
                            const Rendezvous& rendezvous);
std::string followBounds(const std::string& order, const Rendezvous& rendezvous);

}  // namespace mpitap::finalize
