// Goes through each thread's calls before they are matched, and does all of the wait analysis that needs no
// other rank: it sums the thread's time, stamps what the thread starts, and lists the events that the
// WaitFinder needs.
#pragma once

#include <span>
#include <vector>

#include "analysis/profile/traffic.h"
#include "analysis/scope.h"
#include "analysis/timeline/phase_gate.h"
#include "analysis/timeline/region_index.h"
#include "analysis/timeline/walker.h"
#include "analysis/waits/dependency_finders.h"
#include "analysis/waits/stamp.h"

namespace mpitap::analysis {

struct Event {
  enum class Kind : std::uint8_t {
    // These three are vertices of the graph, and `other` is the region of the first two.
    Calls,   // the span is that of a call which ends no operation, or empty
    Ends,    // the call ends operations, so it may have waited
    Begins,  // a further thread's first row. Until then it followed the main thread, whose point is `other`

    Polls,  // time in a poll or a probe; `computing` is when the fold's last poll was
    Posts,  // the receive in row `other` is posted after polls, which may have been looking for its message
    Marks,  // the span has the thread's elapsed and computing time, `local` its gaps among the latter, and
            // `other` is twice the phase, plus 1 if it begins
    EndsRun,
    Narrows,  // from here on, the span is the time that counts
  };

  Span span;
  // What counts of the time since the thread's latest vertex.
  Time computing;
  Time local;
  const trace::Call* call;
  LocationId location;
  CallSiteId site;
  std::uint32_t other;
  std::uint32_t nextPoint;  // of its thread, before the event
  Kind kind;
  bool finalizing;
  bool mayHaveRareDependencies;
};

// One rank's run, as its main thread saw it.
struct RankRun {
  Time end = 0;  // the start of its MPI_Finalize, or its last sign of life
  Piece finalize{{}, kNoSite};
  Stamp stamp{};         // at its end
  Time lastSampled = 0;  // if it did not finish
  // Within the time filter.
  Time computing = 0;
  Time inMpi = 0;
  Time waiting = 0;
  Time waitInFinalize = 0;

  Time counted() const { return computing + inMpi; }
};

class Timekeeper {
 public:
  Timekeeper(const Scope& scope, trace::Slices& slices, Matching& matching, TrafficProfiler& traffic,
             DependencyFinders& others);

  // A slice that is not to be in the graph needs fewer events.
  void beginSlice(bool inGraph);
  // Adds the calls of this worker's rank at `index` to the matching and the traffic.
  void addRank(std::size_t index);
  // Each thread's are together, and in order.
  std::span<const Event> events(std::size_t index) const {
    return {events_.begin() + ranks_[index].firstEvent, events_.begin() + ranks_[index].endEvent};
  }

  // Whether a call or a loop of polls that began by then has yet to end.
  bool isBusySince(Time time) const;
  // In place of a last slice: ends the runs that MPI_Finalize has not. They last at least until `notBefore`.
  void endRuns(Time notBefore);
  RankRun& run(std::size_t index) { return ranks_[index].run; }
  const RegionIndex& regions() const { return regions_; }

 private:
  static constexpr std::uint32_t kNoRegion = ~0U;

  struct Thread {
    Walker walker;
    Time origin;  // the begin of the time that counts, less what has counted before
    Time inMpi = 0;
    Time notRecorded = 0;
    // How much of its time the graph has.
    Time computingInGraph = 0;
    Time inMpiInGraph = 0;
    Time gapBegin = 0;  // the end of its last call that was not local
    Span longGap;
    Piece longCall{{}, kNoSite};
    LocationId location;
    std::uint32_t nextPoint = 0;
    std::uint32_t endedRegion = kNoRegion;          // whose pass the next vertex ends
    std::int32_t openOperations = 0;                // those that it has started, less those that it has ended
    Time progressed = kForever;                     // when it last made progress; kForever if nobody knows
    std::uint32_t file = TrafficProfiler::kNoFile;  // that the open call is about
    bool started = false;
    bool finalizing = false;
    bool runHasEnded = false;
    bool hasPolled = false;
    bool stuck = false;  // its last call did not return
    bool endsRareOperation = false;
    std::vector<std::uint32_t> phases = {};

    [[gnu::always_inline]] Time elapsed(Time time) const { return walker.counted.clamp(time) - origin; }
    [[gnu::always_inline]] Time computed(Time time) const { return elapsed(time) - inMpi; }
    // The row's vertex follows, and makes the point.
    [[gnu::always_inline]] Stamp stamp(Time time) const {
      return {nextPoint, longCall.site, RecentSpan::of(longCall.span, time), RecentSpan::of(longGap, time)};
    }
    void spend(const Piece& piece, Time counted, bool local);
    void computeUntil(Time time);
  };

  struct Intervals;
  struct UsualIntervals;

  struct Own {
    Rank rank;
    std::uint32_t firstThread;
    std::uint32_t mainThread;
    bool skippedItsStart;
    PhaseGate gate;
    std::size_t firstEvent = 0;
    std::size_t endEvent = 0;
    int openSessions = 0;  // MPI_Init opens one too
    RankRun run = {};
  };

  std::span<Thread> threadsOf(const Own& own) {
    return std::span(threads_).subspan(own.firstThread, scope_.job.processes[own.rank].locations.size());
  }
  Event& addEvent(const Thread& thread, Event::Kind kind, const Piece& piece);
  Event& addEventAfterComputing(const Thread& thread, Event::Kind kind, const Piece& piece);
  Event& addVertex(Thread& thread, Event::Kind kind, const Piece& piece);
  void endPassNearGaps(Thread& thread, Pass pass);
  void addRow(Own& own, Matching::Ends& ends, Thread& thread, const trace::Call& call,
              std::span<const trace::Entry> entries);
  bool addEntries(Matching::Ends& ends, Thread& thread, const trace::Call& call,
                  std::span<const trace::Entry> entries, Time time);
  bool creates(const trace::Call& call) const { return scope_.sites[scope_.sites.of(call.site)].creates; }
  void endCall(Thread& thread, const trace::Call& call, const Piece& piece, bool endsOperations);
  void spendInCall(Thread& thread, const Piece& piece, Time counted, bool local);
  void enterProgress(Thread& thread, const trace::Call& call);
  void noteAbsence(const Thread& thread, const trace::Call& call);
  void addRareEntry(Thread& thread, const trace::Call& call, trace::Entry entry, Time time);
  bool askForDependencies(Thread& thread, const trace::Call& call, Span span);
  void begin(Own& own, Thread& thread, Time time);
  void enter(Own& own, Thread& thread, const trace::Call& call);
  void leave(Own& own, Thread& thread, const trace::Call& call, const trace::Fold& fold, bool hasEntries,
             bool endsOperations);
  void mark(Own& own, Thread& thread, const trace::Call& call);
  void endRun(Own& own, Time time);

  const Scope& scope_;
  Matching& matching_;
  TrafficProfiler& traffic_;
  DependencyFinders& others_;
  trace::Slices& slices_;
  std::size_t index_ = 0;  // of the rank being added
  std::vector<Own> ranks_;
  std::vector<Thread> threads_;
  bool inGraph_ = true;
  RegionIndex regions_;
  support::Column<Event> events_;
};

}  // namespace mpitap::analysis
