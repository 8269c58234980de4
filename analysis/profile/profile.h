// What needs no other rank's events: sums by call site, region of code, peer, size and file.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/profile/rank_sum.h"
#include "analysis/span.h"

namespace mpitap::analysis {

struct Traffic {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;

  void add(const Traffic& other) {
    count += other.count;
    bytes += other.bytes;
  }
};

struct PathProfile {
  CallPathId path = 0;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Time time = 0;
};

struct SiteProfile {
  CallSiteId site = kNoSite;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Traffic messages;                // and collectives and one-sided transfers, that its calls complete
  std::uint64_t fileAccesses = 0;  // likewise
  RankSum time;
  Time waiting = 0;
  std::vector<PathProfile> paths;  // longest first

  static auto fields(auto& s) {
    return std::tie(s.site, s.calls, s.bytes, s.messages, s.fileAccesses, s.time, s.waiting, s.paths);
  }
};

// The code between the end of one call and the start of the next. Local calls are neither.
struct ComputeRegion {
  CallSiteId from;
  CallSiteId to;
  std::uint64_t passes = 0;
  RankSum time;
  RankSum onPath;                      // on the critical path
  std::vector<std::int64_t> counters;  // as Job::counters
  RankSum mainPasses;                  // a count, by the main threads alone

  static auto fields(auto& r) {
    return std::tie(r.from, r.to, r.passes, r.time, r.onPath, r.counters, r.mainPasses);
  }
};

// The smallest number of bytes that has this bit width.
inline std::uint64_t leastSizeOf(std::size_t width) {
  return width == 0 ? 0 : std::uint64_t{1} << (width - 1);
}

struct Pair {
  Rank from;
  Rank to;
  Traffic sent;
};

struct FileProfile {
  std::string path;
  Traffic reads;
  Traffic writes;
  Time time = 0;

  static auto fields(auto& f) { return std::tie(f.path, f.reads, f.writes, f.time); }
};

struct CounterSum {
  std::uint32_t counter;  // into Job::counters
  std::int64_t inMpi = 0;
  std::int64_t computing = 0;
};

struct RankProfile {
  Time between = 0;  // the main thread's time between recorded calls, within its run
  Time counted = 0;  // the part of that in calls that were only counted
  Time hidden = 0;   // the part of `counted` that lies in no gap, and so within passes
  Time unknown = 0;  // the part of `between` in gaps that neither totals nor samples split
  Time paused = 0;   // of the main thread's run, in which calls were only counted
  Span lastPause;    // likewise
  Time onPath = 0;   // computing, on the critical path
  std::uint64_t calls = 0;
  std::vector<CounterSum> counters;

  static auto fields(auto& r) {
    return std::tie(r.between, r.counted, r.hidden, r.unknown, r.paused, r.lastPause.begin, r.lastPause.end,
                    r.onPath, r.calls, r.counters);
  }
};

// How much of the trace is not call by call.
struct Reductions {
  std::uint64_t foldedPolls = 0;
  Time spinning = 0;      // between polls, and counted with them
  Time betweenPolls = 0;  // and counted as computing
  std::array<std::uint64_t, journal::kUnrecordedReasons> unrecorded{};  // calls, by journal::Unrecorded
};

struct Profile {
  std::vector<SiteProfile> sites;      // longest first
  std::vector<PathProfile> paths;      // by id, in a worker's part; merging moves them into their sites
  std::vector<RankSum> functions;      // as Job::functions
  std::vector<ComputeRegion> regions;  // longest first
  std::vector<Pair> pairs;             // by sender and receiver
  std::array<Traffic, 65> sizes;       // messages, by the bit width of their size
  std::vector<FileProfile> files;      // longest first
  std::vector<RankProfile> ranks;
  Reductions reductions;

  static auto fields(auto& p) {
    return std::tie(p.sites, p.paths, p.functions, p.regions, p.pairs, p.sizes, p.files, p.reductions);
  }
};

}  // namespace mpitap::analysis
