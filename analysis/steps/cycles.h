// Cuts one rank's run into cycles: each begins with the computing before the call that follows most of the
// job's repeated work.
#pragma once

#include <functional>
#include <optional>
#include <tuple>

#include "analysis/retime/workload.h"

namespace mpitap::analysis {

// The calls that a cycle has, however often: a bit stands for some sites.
using Signature = std::uint64_t;
constexpr Signature kFrequentCalls = 0xffff'ffff;  // the other bits are for calls that most cycles lack
constexpr Signature kLongPass = Signature{1}
                                << 63;  // far more computing than is usual, between frequent calls

// Where to cut, and what the worker that reads the rank must know of it.
struct Marker {
  // Passes that go mostly to I/O or sleep.
  struct IdleClass {
    CallSiteId from;
    CallSiteId to;
    unsigned length;
    bool operator==(const IdleClass&) const = default;
  };

  Rank rank = kNoRank;
  CallSiteId site = kNoSite;
  Time usualPass = 0;                 // roughly
  double leastNotableWork = 0;        // less may be due to interrupts and the lack of a core
  std::vector<Signature> signatures;  // by site
  // By the site that they come from: other regions before the marker, whose passes are short but for an
  // interrupt.
  std::vector<std::uint8_t> isShortFrom;
  std::vector<IdleClass> idleClasses;

  Time leastPass() const { return usualPass / kTimesShorterThanStep; }

  static auto fields(auto& m) {
    return std::tie(m.rank, m.site, m.usualPass, m.leastNotableWork, m.signatures, m.isShortFrom,
                    m.idleClasses);
  }
};

// Its rank is kNoRank if nothing repeats.
Marker chooseMarker(const Results& results, const Workload& workload);

struct Cycle {
  Time begin;  // in the job's time
  Signature signature;
  Time extraWork;             // in passes that are long or lead to a rare call
  std::uint64_t shortPasses;  // before the marker; the first cycle also has those before it
};

// Calls `visit` with a batch at a time. With `onlyLong`, a pass under Marker::leastPass() begins no cycle.
void forEachCycle(const Scope& scope, Span run, const Marker& marker, bool onlyLong,
                  const std::function<void(std::span<const Cycle>)>& visit);

}  // namespace mpitap::analysis
