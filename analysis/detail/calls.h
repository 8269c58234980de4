// Single calls, with all that is known of each.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/detail/detail.h"

namespace mpitap::analysis {

struct CallOperation {
  CallOperation() = default;
  // Without a constructor, each would begin by clearing all of this.
  explicit CallOperation(const OperationRecord& stored) : record(stored) {}

  OperationRecord record;
  std::optional<MessageRecord> message;  // of a send or receive whose other end is known
};

struct WholeCall {
  LocationId location;
  CallRecord record;
  std::vector<CallOperation> operations;
  std::vector<SingleWait> waits;  // that of a poll may be of the whole loop
  std::uint64_t operationsLeftOut = 0;

  static auto fields(auto& c) {
    return std::tie(c.location, c.record, c.operations, c.waits, c.operationsLeftOut);
  }
};

// The thread's innermost call at each of the instants at which it is in one. Each comes once.
std::vector<WholeCall> callsAt(const trace::Job& job, const Detail& detail, LocationId location,
                               const std::vector<Time>& instants, std::size_t mostOperations);

// All the thread's calls, in the order of their leaves.
void forEachCall(const trace::Job& job, const Detail& detail, LocationId location,
                 const std::function<void(const CallRecord&, std::span<const CallOperation>)>& visit);
// Those that take at least the time for their path, with their waits and without their operations. `visit`
// may raise the times.
void forEachLongCall(const Detail& detail, LocationId location, std::span<const Time> leastByPath,
                     const std::function<void(const WholeCall&)>& visit);

}  // namespace mpitap::analysis
