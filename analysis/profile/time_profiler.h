// Sums up where ranks' time went, one rank after another: by call site, compute region and critical path.
// It reads the calls a second time, without their operations, since the path is known only at the end of the
// first.
#pragma once

#include <vector>

#include "analysis/detail/page_collector.h"
#include "analysis/profile/profile.h"
#include "analysis/retime/pass_tally.h"
#include "analysis/scope.h"
#include "analysis/waits/critical_path.h"
#include "trace/read/rank_reader.h"

namespace mpitap::analysis {

class TimeProfiler {
 public:
  // It adds to `sums`, unsorted: sites are by their id. The path is used up. The detail, if any, gets its
  // blocks.
  TimeProfiler(const Scope& scope, PathStore& path, PageCollector* detail, Profile& sums, PassTally& passes);

  // Returns what is the rank's own. Its run ended at `end`.
  RankProfile add(Rank rank, Time end);
  // Of that rank.
  Visits takeVisits() { return std::move(visits_); }

 private:
  struct Tally {
    std::uint64_t calls = 0;
    Time time = 0;
  };

  struct Thread {
    LocationId location;
    bool main;
    Span onPath;  // its segment of the critical path that is under way, or next
    Walker walker;
    Time pausedSince = kForever;
    std::vector<std::int64_t> counters = {};

    // Of the pass that is under way.
    Time passOnPath = 0;
    std::vector<std::int64_t> passCounters = {};  // as Job::counters, or empty
  };

  struct RegionTally {
    std::uint64_t passes = 0;
    Time time = 0;
    Time onPath = 0;
  };

  struct Intervals;
  struct UsualIntervals;

  void narrow();
  void mark(Thread& thread, const trace::Call& call);
  void setRecording(Thread& thread, Time time, bool records);
  void readRank();
  void addCalls(const trace::RankTables& tables);
  void addRow(Thread& thread, const trace::RankTables& tables, const trace::Call& call);
  void leave(Thread& thread, const trace::RankTables& tables, const trace::Call& call);
  void spend(const Thread& thread, const Piece& piece, std::uint64_t calls);
  Time takePath(Thread& thread, Span span);
  void advancePath(Thread& thread);
  std::uint32_t addPass(Thread& thread, const Pass& pass, bool endsInWindow);
  void addNewRegions();
  void addRegions();
  void readCounters(Thread& thread, Time time, std::span<const std::int64_t> values, bool computed);
  void addCounted(const std::vector<trace::Total>& totals);
  void addTotal(const trace::Total& total);
  void endRank();
  void addTallies();

  const Scope& scope_;
  PathStore& path_;
  PageCollector* detail_;
  Profile& sums_;
  PassTally& passes_;
  RegionIndex regions_;

  // Of the rank being added.
  Rank rank_ = 0;
  bool included_ = false;
  Time end_ = 0;
  Time totalsEnd_ = 0;  // a rank that died may have been in a call since then
  std::optional<PhaseGate> gate_;
  Visits visits_;
  Span run_;     // within the time filter and the gate
  Span window_;  // empty if the rank was not asked about
  RankProfile own_;
  Time pathLength_ = 0;    // of the segments that have been passed
  Time pathInVisits_ = 0;  // less the length at the start of a visit that is under way
  std::vector<Thread> threads_;
  std::vector<Tally> tallies_;  // as Job::sites
  std::vector<RegionTally> regionTallies_;
};

}  // namespace mpitap::analysis
