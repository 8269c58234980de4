// Whom the making of a window, a file or a group's communicator waited for. The trace names the object only
// when the call returns. So when its first member returns, the leader looks which of the others are in such a
// call.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "analysis/scope.h"
#include "analysis/waits/dependencies.h"

namespace mpitap::analysis {

class CreationWaits {
 public:
  CreationWaits(const Scope& scope, trace::Slices& slices, GraphWriter& graph,
                RareDependencies& dependencies);

  // For the calls of which model::createsTogether() holds. One that fails has made nothing.
  void start(const Start& start) { notices_.to(0) = {.start = start, .time = start.time}; }
  void end(const trace::RankTables& tables, const trace::Call& call);

  // All workers call it once all calls of the slice are in.
  void answer();

 private:
  struct Notice {
    Start start;  // of an ending, only the location
    Time time;
    bool ends = false;
    bool succeeded = false;
    trace::Created made = {};
    CallRow call = {};
  };

  struct Creation {
    std::vector<Start> arrivals;
    std::size_t departures = 0;
    std::optional<Prerequisite> cause;  // in this slice
  };

  void takeEnd(const Notice& notice);
  std::vector<Start> arrivalsAt(const Notice& first) const;

  const Scope& scope_;
  trace::Slices& slices_;
  GraphWriter& graph_;
  RareDependencies& dependencies_;
  bool any_;
  support::Mailbox<Notice> notices_;
  // The leader's.
  absl::flat_hash_map<LocationId, Start> open_;
  absl::flat_hash_map<std::pair<trace::ObjectKind, std::uint32_t>, Creation> creations_;
};

}  // namespace mpitap::analysis
