// The chain of work that set the job's length: backwards from the last rank to finalize, crossing to the
// causing rank at each wait.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/scope.h"
#include "analysis/waits/path_junction.h"
#include "support/outside_job/mail.h"
#include "support/outside_job/spill_stacks.h"

namespace mpitap::analysis {

struct Segment {
  LocationId location;
  Time begin;
  Time end;
};

// The part of the path between two of the events' times, in order. Each segment ends where the next begins.
std::vector<Segment> criticalPath(const trace::Job& job, Time begin, Time end);

// Where the path may cross from one thread to another. The workers note them forwards, and the leader keeps
// them and walks them backwards.
class Crossings {
 public:
  Crossings(const Scope& scope, support::WorkerGroup& workers);

  void add(LocationId location, Time time, LocationId cause) {
    if (cause != location) found_.to(0) = {time, location, cause};
  }
  // All workers call these at the end of each slice.
  void exchange() { found_.exchange(); }
  void store();
  // At the leader: see PathJunction, whose time is the end of what must be read.
  std::optional<Time> metSince() const { return junction_.metSince(); }

  // Visits the path's segments from its end to its start, and uses the crossings up.
  void walkBack(const Scope& scope, LocationId last, Time end,
                const std::function<void(const Segment&)>& visit);

 private:
  std::optional<Crossing> takeLatest(LocationId location, Time notAfter);

  support::Mailbox<Crossing> found_;
  support::SpillStacks log_;
  std::vector<Time> newest_;  // the log holds differences of time
  PathJunction junction_;
};

// Holds one worker's part of a path of any length, for reading along with each thread's calls.
class PathStore {
 public:
  explicit PathStore(std::size_t locations, std::size_t memory)
      : log_(locations, memory), earliest_(locations) {}

  // Segments come from the last to the first.
  void add(const Segment& segment);
  // The thread's next segment in time; past the last, one that never begins.
  Span take(LocationId location);

 private:
  support::SpillStacks log_;
  std::vector<Time> earliest_;
};

}  // namespace mpitap::analysis
