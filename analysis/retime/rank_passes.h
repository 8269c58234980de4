// What the re-timer needs to know of one rank's computing: its main thread's passes, summed by class, and the
// samples that fell into each class. A rank has only so many of each, however long the trace is.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <vector>

#include "analysis/gaps/gap_tally.h"
#include "analysis/sampled/routines.h"
#include "analysis/timeline/region_index.h"

namespace mpitap::analysis {

// What a main thread's time outside MPI goes to, while it need not queue for a core. Waiting for a device or
// for children is work, since they do it for the rank.
enum class Use : std::uint8_t { Work, WaitingForThreads, Io, Blocked, PageFaults, Pickling };
constexpr std::size_t kUses = 6;

template <class Value>
struct ByUse {
  std::array<Value, kUses> values{};

  Value& operator[](Use use) { return values[static_cast<std::size_t>(use)]; }
  const Value& operator[](Use use) const { return values[static_cast<std::size_t>(use)]; }
};

// A region's passes are parted by their length, in powers of two. So the one step in ten that also writes a
// checkpoint has its own samples.
constexpr unsigned kLengthClasses = 32;
constexpr unsigned kBitsOfShortest = 8;
inline Time longestInClass(unsigned length) { return Time{1} << (kBitsOfShortest + length); }
[[gnu::always_inline]] inline unsigned lengthClassOf(Time computing) {
  return std::min<unsigned>(std::bit_width(static_cast<std::uint64_t>(computing) >> kBitsOfShortest),
                            kLengthClasses - 1);
}

struct PassClass {
  CallSiteId from;
  CallSiteId to;
  unsigned length;  // see lengthClassOf()
  Time time;
  Time onPath;  // of the critical path

  RegionKey region() const { return {from, to}; }
};

// The region whose passes are the gaps' stretches.
constexpr RegionKey kRegionOfGaps{~CallSiteId{0} - 1, kNoSite};

struct JoinedSample {
  static constexpr std::uint32_t kInGaps = ~0U - 1;  // in place of a class, until the Workload gives it one

  Time time;
  float length;
  StackId stack;
  std::uint32_t passClass;  // or, in MPI, the call's site
  std::uint32_t pass;       // how many of its region came before
  Use use;
  bool ofMain;  // or of another thread that worked meanwhile
  bool inMpi;
  std::uint8_t looks = 1;  // how many samples it joins, up to 255, as it does while a thread stays blocked
};

struct SiteTime {
  CallSiteId site;
  Time time;
};

struct RankPasses {
  Rank rank = 0;
  Time onPath = 0;                 // computing or not
  std::vector<PassClass> classes;  // the first stands for all that are too short for one of their own
  std::vector<JoinedSample> samples;
  std::vector<SiteTime> sites;  // those that took a notable time
  RankGaps gaps;

  static auto fields(auto& r) { return std::tie(r.rank, r.onPath, r.classes, r.samples, r.sites, r.gaps); }
};

}  // namespace mpitap::analysis
