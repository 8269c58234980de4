// Where a rank that did not finish was when its samples end, and whether it crashed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/sampled/routines.h"
#include "analysis/scope.h"

namespace mpitap::analysis {

struct SeenThread {
  std::string name;
  Time time = 0;  // 0 if it was not seen
  Activity activity = Activity::Unseen;
  bool inMpi = false;
  std::string file;
  std::vector<trace::Frame> stack;  // innermost first
  std::vector<Time> since;          // for each frame: from when every sample had its routine
  bool outOfStack = false;

  static auto fields(auto& t) {
    return std::tie(t.name, t.time, t.activity, t.inMpi, t.file, t.stack, t.since, t.outOfStack);
  }
};

// The end of samples that the sampler did not end itself.
struct SuddenEnd {
  Time time = 0;                   // 0 if there is none
  std::uint64_t memoryBefore = 0;  // about a second before the last figure
  std::uint64_t memory = 0;
  trace::Frame grownIn;  // the routine with most of the latest page faults, if any

  static auto fields(auto& e) { return std::tie(e.time, e.memoryBefore, e.memory, e.grownIn); }
};

struct LastSeen {
  Rank rank = 0;
  SeenThread main;
  SeenThread worker;  // another thread that was still running the program's code
  int signal = 0;     // of a fault that the rank was not seen to survive
  SeenThread faulted;
  bool faultedElsewhere = false;  // than in the main thread, which may have gone on meanwhile
  bool workedUntilFault = false;  // some other thread than the main one
  SuddenEnd end;

  static auto fields(auto& s) {
    return std::tie(s.rank, s.main, s.worker, s.signal, s.faulted, s.faultedElsewhere, s.workedUntilFault,
                    s.end);
  }
};

class LastSeenTracker {
 public:
  LastSeenTracker(const Scope& scope, Rank rank, const Routines& routines, const trace::RankSamples& samples)
      : scope_(scope), rank_(rank), routines_(routines), samples_(samples) {}

  void add(const trace::Sample& sample);
  void add(const trace::Usage& usage);
  void add(const trace::Fault& fault);
  LastSeen finish() const;

 private:
  struct Trail {
    trace::Sample last{};
    std::vector<std::pair<RoutineId, Time>> since;  // outermost first
  };

  struct PageFaults {
    Time time = 0;  // in which each earlier second counts half
    Time latest = 0;
    StackId stack = trace::kNoStack;
  };

  bool isInsideFault(StackId stack) const;
  bool isMain(std::uint32_t thread) const { return scope_.isMain(rank_, samples_.threads.at(thread)); }
  bool isWorker(const trace::Sample& sample) const;
  trace::Frame routineWithMostFaults() const;
  SeenThread describe(std::uint32_t thread, const Trail& trail) const;

  const Scope& scope_;
  Rank rank_;
  const Routines& routines_;
  const trace::RankSamples& samples_;
  std::map<std::uint32_t, Trail> trails_;
  std::optional<trace::Fault> fault_;
  Time lastWorked_ = 0;  // by another thread than the main one
  bool workedUntilFault_ = false;
  Time lastSign_ = 0;
  std::uint64_t memoryBefore_ = 0;
  std::uint64_t memory_ = 0;
  std::map<RoutineId, PageFaults> faultsByRoutine_;
  std::vector<RoutineId> path_;
};

}  // namespace mpitap::analysis
