// Writes the journals of a job that a text describes, for tests that are not in C++.
//
// The text begins with "RANKS SAMPLE_PERIOD" and each rank's host. A period of 0 gives no samples. Each
// further line has a rank, a word, and that word's values:
//   spend BEGIN END STATE THREAD FILE ROUTINE...   for the samples: see Doing. FILE is "-" for none
//   call ENTER LEAVE LINE FUNCTION
//   reduce ENTER LEAVE LINE
//   send, or receive, ENTER LEAVE LINE PEER BYTES
//   hang ENTER LINE PEER                           a receive that never returns
//   phase TIME NAME                                "-" ends it
//   kill
//   counters, or sampled-counters, NAME...         those that are read at calls, or at samples
//   at-enter, or at-leave, VALUE...                of the counters, for the next call
//   rates RATE...                                  of the sampled counters, for the time spent from now on
#pragma once

#include <filesystem>
#include <istream>

namespace mpitap::bench {

// Throws if a line makes no sense.
void writeScriptedJob(std::istream& script, const std::filesystem::path& folder);

}  // namespace mpitap::bench
