// What a thread tells those who may wait for an operation that it starts.
#pragma once

#include <algorithm>
#include <cstdint>

#include "analysis/call_sites.h"
#include "analysis/retime/graph_records.h"
#include "analysis/span.h"
#include "trace/matching.h"

namespace mpitap::analysis {

// A span before the stamp's time, as distances back from it. Single precision is enough to word a finding.
struct RecentSpan {
  float begin;
  float end;

  [[gnu::always_inline]] static RecentSpan of(Span span, Time now) {
    return {static_cast<float>(now - span.begin), static_cast<float>(now - span.end)};
  }
  Time overlap(Span span, Time now) const {
    return span.overlap({now - static_cast<Time>(begin), now - static_cast<Time>(end)});
  }
};

struct Stamp {
  std::uint32_t point;  // in its lane of the graph
  // What it was lately busy with, to explain why it kept another waiting.
  CallSiteId heldAt;
  RecentSpan held;  // in that call
  RecentSpan computing;
};

using Start = trace::Start<Stamp>;
inline Point pointOf(const Start& start) { return {start.location, start.stamp.point}; }

using Matching = trace::Matching<Stamp>;

}  // namespace mpitap::analysis
