// Reads one rank's journal into its tables, a slice at a time. It puts each record in its place: calls nest
// properly, folds lie one after another, threads take turns by time, and what has no call around it is
// dropped.
#pragma once

#include <variant>
#include <vector>

#include "journal/read/event_reader.h"
#include "journal/read/time_index.h"
#include "trace/problems.h"
#include "trace/read/operation_reader.h"
#include "trace/span.h"
#include "trace/tables.h"

namespace mpitap::trace {

// Calls that were counted and not recorded.
struct Total {
  LocationId location;
  SiteId site;
  journal::Unrecorded reason;
  std::uint64_t calls;
  Time time;
  std::uint64_t bytes;
};

// What is known of a rank only when all of it has been read.
struct Remainder {
  std::vector<Total> totals;
  std::vector<Problem> problems;
};

struct ReadOptions {
  Lookahead lookahead = Lookahead::ForMatching;
  bool operations = true;        // without them, the only entries are the folds
  bool recount = true;           // fill a damaged block's place with skipped operations, where recount() can
  bool countsAsProgress = true;  // in Job::bytesRead()
  Time from = 0;                 // calls that end before this may be left out, and their operations skipped
  std::size_t readSize = 0;      // of each thread's file at once; 0 takes what suits the job
};

class RankReader {
 public:
  // The rank's journal must be this process's to read.
  RankReader(const Job& job, Rank rank, const ReadOptions& options);
  RankReader(const RankReader&) = delete;
  RankReader& operator=(const RankReader&) = delete;

  // Drops the slice, and reads on until it has passed `until`; or, if that is sooner, holds `mostCalls` rows.
  void read(Time until, std::size_t mostCalls);
  // All that happened before this has been read. kForever at the journal's end.
  Time reached() const { return ended_ ? kForever : now_; }
  // Of what has been read and not handed on: the first time, and the number of rows that end before a time.
  Time earliest() const { return tables_.calls_.empty() ? reached() : tables_.calls_[0].enter; }
  std::size_t rowsBefore(Time time) const {
    return std::ranges::lower_bound(tables_.calls_, time, {}, &Call::leave) - tables_.calls_.begin();
  }

  // Makes the slice of all that happened before `end`. That is at most reached(), or else kForever.
  void cut(Time end);
  RankTables& tables() { return tables_; }
  const CountedOperations& counted() const { return operations_.counted(); }
  bool skippedItsStart() const { return resumed_; }
  bool exhausted() const { return ended_ && tables_.callCount_ == tables_.calls_.size(); }

  // The problems do not name the rank.
  Remainder remainder() const;

 private:
  using Timed = std::variant<std::monostate, journal::Enter, journal::Leave, journal::Fold,
                             journal::PhaseMark, journal::RecordingState>;

  struct ThreadState {
    journal::EventReader reader;
    LocationId location;
    OpenCall call{};              // if `depth` is not 0
    std::vector<OpenCall> outer;  // the calls that callbacks have interrupted
    unsigned depth = 0;
    unsigned hidden = 0;  // open calls whose Enter is lost
    journal::Ticks now = 0;
    journal::Ticks entered = 0;  // as recorded, which may be before `now`
    journal::Ticks loopEnd = 0;  // the time of the last poll in the folds so far
    Timed due;                   // a record that waits for other threads' earlier ones
    std::vector<std::uint32_t> phases;
    std::uint64_t phasesTooDeep = 0;
    std::vector<std::int64_t> counters;  // empty until it has values
    std::vector<std::int64_t> countersAtEnter;
    bool afterFold = false;
    bool hasEnded = false;  // so the location's next row is another thread's
    Recording recording = Recording::On;

    Nesting nesting() const { return {depth, hidden}; }
    bool inCall() const { return nesting().inCall(); }
  };
  template <bool WithOperations>
  struct Sink;
  template <bool WithOperations>
  struct UsualSink;

  void resumeAt(const journal::ResumePoint& point);
  void dropSlice();
  template <bool WithOperations>
  void runThreads();
  template <bool WithOperations>
  bool run(ThreadState& thread);
  template <bool WithOperations>
  void takeUsualCalls(ThreadState& thread);
  void stopIfFull();
  bool isItsTurn(ThreadState& thread, journal::Ticks time, const auto& record);
  SiteId siteOf(journal::SiteId site) const {
    return site < sites_.size() ? sites_[site] : source_.unknownSite;
  }
  void addEndings(OpenCall& call);
  void advance(ThreadState& thread, journal::Ticks time);
  Call& addRow(ThreadState& thread, Time enter, SiteId site, unsigned flags);
  void addCounters(const ThreadState& thread, Call& row);
  void interrupt(ThreadState& thread);
  void endCall(ThreadState& thread, unsigned flags, const Fold* fold = nullptr);
  void addMark(ThreadState& thread, std::uint32_t what, Call::Flag flag);
  void addStatus(RankStatus status);
  void take(ThreadState& thread, const journal::Enter& enter);
  void take(ThreadState& thread, const journal::Leave& leave);
  void take(ThreadState& thread, const journal::Fold& fold);
  void take(ThreadState& thread, const journal::PhaseMark& mark);
  void take(ThreadState& thread, const journal::RecordingState& change);
  void take(ThreadState& thread, const journal::Gap& gap);
  void take(ThreadState& thread, const journal::CounterValues& counters) const;
  void takeCountsEarly(const ThreadState& thread);
  void markLastCall(const ThreadState& thread);
  void endJournal();
  void splitRow(std::size_t index);

  const Job& job_;
  const RankSource& source_;
  std::span<const SiteId> sites_;
  ReadOptions options_;
  RankTables tables_;
  OperationReader operations_;
  TickConverter clock_;
  std::vector<ThreadState> threads_;
  std::vector<std::pair<journal::Ticks, std::uint32_t>>
      waiting_;                  // a heap of the threads, by when each is due
  journal::Ticks turnEnds_ = 0;  // when the next other thread is due
  Time now_ = 0;
  Time sliceEnd_ = -1;
  Time until_ = 0;
  std::size_t mostCalls_ = 0;
  bool stop_ = false;  // the current thread must not go on
  bool cut_ = false;   // a slice has been handed on
  bool ended_ = false;
  std::uint32_t slice_ = 0;
  std::uint64_t bytesCounted_ = 0;
  std::size_t countsTakenEarly_ = 0;  // the next so many Skipped records
  bool resumed_ = false;
  int droppingThreads_ = 0;
  std::uint64_t gaps_ = 0;
  std::uint64_t unknownRecords_ = 0;
  bool endLost_ = false;
  bool orderLost_ = false;  // after a gap that could not be counted
};

}  // namespace mpitap::trace
