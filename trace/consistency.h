// One pass over a whole job, to learn what does not add up.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "trace/job.h"
#include "trace/match/checksum.h"

namespace mpitap::trace {

enum class Strictness : bool {
  // Lists the operations whose other side was not recorded: paused, past the limit, damaged or foreign.
  // A send that nobody received, or a collective that a dead rank never reached, is true and stays.
  Unrecorded,
  // Lists every message that lacks an end, and every collective that lacks a member.
  Unmatched,
};

struct CallCounts {
  std::uint64_t calls = 0;   // recorded, folded or counted
  std::uint64_t folded = 0;  // of those calls
  std::uint64_t unfinished = 0;
  std::array<std::uint64_t, journal::kUnrecordedReasons> counted{};  // by journal::Unrecorded
  std::uint64_t leftOut = 0;                                         // operations listed
};

struct Consistency : CallCounts {
  struct Range {
    OperationId first;
    OperationId last;
  };

  // A receive whose journal has too many bytes; see ShortReceive.
  struct TrueSize {
    OperationId operation;
    std::uint64_t bytes;
  };

  std::vector<Problem> problems;                         // the job's own too
  std::uint64_t messages = 0;                            // with both ends
  std::vector<std::vector<Range>> listed;                // by rank, sorted
  std::map<Rank, std::vector<TrueSize>> trueSizes = {};  // each rank's sorted

  bool complete() const;
  std::uint64_t sizeOfReceive(Rank rank, OperationId operation, std::uint64_t recorded) const;
  bool listsAnyOf(Rank rank) const;
  bool lists(Rank rank, OperationId operation) const;
  void add(const std::vector<std::pair<Rank, OperationId>>& operations);
};

// All the job's processes call it, and all get the whole result. For `sliceCalls`, see SliceOptions.
Consistency checkConsistency(const Job& job, Strictness strictness, std::size_t sliceCalls = 0);

// What a writer of one rank after another must leave out. Matching all ranks is costly and usually finds
// nothing. So unless the definitions give reason to doubt, the writer goes ahead and sums each rank's
// checksum. All the job's processes use it together.
class Omissions {
 public:
  explicit Omissions(const Job& job);

  // Only `problems`, `listed` and `trueSizes` hold.
  const Consistency& found() const { return found_; }
  // Takes the sum of all ranks' checksums. Returns the ranks that must be written again.
  std::vector<Rank> verify(const MatchChecksum& ofAllRanks);

 private:
  const Job& job_;
  bool isChecked_;
  Consistency found_;
};

}  // namespace mpitap::trace
