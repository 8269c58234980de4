// Fills the Detail of one worker's ranks.
#pragma once

#include <vector>

#include "analysis/detail/detail.h"
#include "analysis/scope.h"
#include "trace/match/outcomes.h"
#include "trace/slices.h"

namespace mpitap::analysis {

class DetailCollector {
 public:
  DetailCollector(const Scope& scope, Detail& detail, trace::Slices& slices);

  // In the first pass. All workers call these, which use the waits up.
  void addSlice(const trace::MatchOutcomes& outcomes, std::vector<SingleWait>& waits);
  void endFirstPass(Span run, std::vector<SingleWait>& waits);

  // In the second, a rank after another. A piece without calls continues the one before it.
  void addPiece(LocationId location, const Piece& piece, std::uint64_t calls);
  void addCriticalPath(LocationId location, Span segment);
  void addPass(LocationId location, const Pass& pass, Time onPath);
  void endRank(Rank rank, Time recordedUntil, const trace::SampledCode& code, const Routines& routines);

  // All workers call it.
  void finish();

 private:
  struct OpenCall {
    Time enter;
    std::uint64_t serial;
    std::vector<std::int64_t> counters = {};
    std::vector<std::pair<trace::Entry, OperationRecord>> blocking = {};  // that have not ended
  };

  struct Thread {
    std::vector<OpenCall> open = {};  // those beyond `depth` are kept for their room
    std::size_t depth = 0;
    std::uint64_t calls = 0;
    Time lastLeave = 0;
    std::vector<std::pair<std::uint32_t, Time>> phases = {};  // each with its begin
    Time phaseSince = 0;                                      // the innermost has been that
    Time pausedSince = kForever;
  };

  void addRow(const trace::RankTables& tables, const trace::Call& call,
              std::span<const trace::Entry> entries);
  void enter(Thread& thread, const trace::RankTables& tables, const trace::Call& call);
  bool isInDatabase(const trace::RankTables& tables, trace::Entry entry) const;
  void addEntry(OpenCall& open, const trace::RankTables& tables, const trace::Call& call, trace::Entry entry);
  void leave(Thread& thread, const trace::RankTables& tables, const trace::Call& call);
  bool isEdgeOfVisit(const Thread& thread, const trace::Call& mark) const;
  void mark(Thread& thread, const trace::Call& call);
  void addMessage(const trace::MatchedMessage& matched);
  void addWaits(std::vector<SingleWait>& waits);
  void addBlock(LocationId location, Layer layer, Span span, std::uint64_t what, std::uint64_t calls = 0);
  void addAbsence(LocationId location, Span span);
  // Its part that the report is about.
  Instance counted(Instance instance) const;
  void offer(const Subject& subject, const Instance& instance);
  void offerTransfers(LocationId location);
  bool includes(LocationId location) const { return scope_.includes(scope_.job.locations[location].rank); }

  const Scope& scope_;
  Detail& detail_;
  trace::Slices& slices_;
  const bool forPage_;  // or else for the database, which needs no pictures and no links
  support::Mailbox<MessageRecord> toSenders_;
  std::vector<Thread> threads_;            // by location
  std::vector<Instance> longestCalls_;     // as Job::sites
  std::vector<Time> longestTransfers_;     // by call site
  std::vector<std::vector<Span>> visits_;  // by rank, to the phase that was asked about, if one was
  Span shown_;
  Worst worst_;
};

}  // namespace mpitap::analysis
