// Chooses the slices that go into the graph. Where millions of short calls follow each other, a few windows
// of them tell as much as all, and stand for the rest. Everything else is kept as it is.
#pragma once

#include <vector>

#include "analysis/retime/graph.h"
#include "analysis/scope.h"
#include "trace/slices.h"

namespace mpitap::analysis {

class SliceSampler {
 public:
  SliceSampler(const Scope& scope, trace::Slices& slices);

  // All workers call it for each slice, and get the same answer.
  SliceRole choose();

 private:
  struct Density {
    std::uint64_t calls = 0;
    Time latest = 0;
    bool isUnique = false;  // it has something that no window can stand for

    void add(const Density& other) {
      *this = {calls + other.calls, std::max(latest, other.latest), isUnique || other.isUnique};
    }
  };

  bool endsInterval(const trace::Call& call, LocationId main) const;
  bool hasLongInterval(const trace::RankTables& tables, Time longest);
  bool hasUniqueRow(const trace::RankTables& tables);
  SliceRole::Kind chooseAmongDense(Time begin, std::uint64_t calls);

  const Scope& scope_;
  trace::Slices& slices_;
  support::Mailbox<Density> densities_;
  std::vector<Time>
      lastCalls_;  // by location: when it last began or ended one that is neither local nor a poll
  Time expectedLength_;
  std::uint64_t calls_ = 0;
  Time latest_ = 0;
  Time slicesSoFar_ = 0;
  // Of the latest window, and the slices that were left out since.
  Time windowBegin_ = 0;
  std::uint64_t callsInWindow_ = 0;
  std::uint64_t callsLeftOut_ = 0;
};

}  // namespace mpitap::analysis
