// Follows one rank in and out of the phase that the user asked about, by its main thread's marks.
#pragma once

#include <algorithm>
#include <vector>

#include "analysis/scope.h"
#include "trace/tables.h"

namespace mpitap::analysis {

class PhaseGate {
 public:
  PhaseGate(const Scope& scope, Rank rank) : phase_(scope.options.phase), main_(scope.mainThread(rank)) {}

  // Returns whether the mark opens or closes the gate.
  bool take(const trace::Call& mark) {
    if (mark.site != phase_ || mark.location != main_) return false;
    if (mark.has(trace::Call::kPhaseBegins) ? depth_++ != 0 : --depth_ != 0) return false;
    since_ = mark.enter;
    return true;
  }

  bool isOpen() const { return !phase_ || depth_ > 0; }
  // What counts of the span, until the gate next changes.
  Span narrow(Span span) const { return span.clip({since_, isOpen() ? kForever : since_}); }

 private:
  std::optional<std::uint32_t> phase_;
  LocationId main_;
  int depth_ = 0;  // a phase may be entered inside itself
  Time since_ = 0;
};

// The times in which a rank's gate was open, in order.
struct Visits {
  bool hold(Time time) const {
    const auto visit = std::ranges::lower_bound(spans, time, {}, &Span::end);
    return visit != spans.end() && visit->begin <= time;
  }

  std::vector<Span> spans;
};

}  // namespace mpitap::analysis
