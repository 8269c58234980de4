// Adds to one worker's Detail what only the page needs: the timeline's layers, and the worst instances that
// the links lead to.
#pragma once

#include <vector>

#include "analysis/detail/detail.h"
#include "analysis/scope.h"
#include "analysis/timeline/phase_gate.h"
#include "trace/match/outcomes.h"
#include "trace/slices.h"

namespace mpitap::analysis {

class PageCollector {
 public:
  PageCollector(const Scope& scope, Detail& detail, trace::Slices& slices);

  // In the first pass, the DetailCollector calls these. A slice's matches follow its rows.
  void addFirstCall(const trace::Call& call);
  void addCall(const trace::RankTables& tables, const trace::Call& lastRow, Time entered,
               std::span<const OperationRecord> operations);
  void addMark(const trace::Call& mark);
  void addVisit(LocationId location, std::uint32_t phase, Span span);
  void addMatches(const trace::MatchOutcomes& outcomes, std::span<const SingleWait> waits);
  void endFirstPass(Span run, std::span<const SingleWait> waits);

  // In the second, a rank after another. A piece without calls continues the one before it.
  void addPiece(LocationId location, const Piece& piece, std::uint64_t calls);
  void addCriticalPath(LocationId location, Span segment);
  void addPass(LocationId location, const Pass& pass, Time onPath);
  void endRank(Rank rank, Time recordedUntil, const trace::SampledCode& code, const Routines& routines);

  // All workers call it.
  void finish();

 private:
  struct Thread {
    Rank rank;
    bool isIncluded;
    Time lastLeave = 0;
    Time pausedSince = kForever;
  };

  void offerMessage(const trace::MatchedMessage& message);
  void offerWaits(std::span<const SingleWait> waits);
  void addBlock(LocationId location, Layer layer, Span span, std::uint64_t what, std::uint64_t calls = 0);
  void addAbsence(LocationId location, Span span);
  // Its part that the report is about.
  Instance counted(Instance instance) const;
  void offer(const Subject& subject, const Instance& instance);
  void offerTransfers(LocationId location);

  const Scope& scope_;
  Detail& detail_;
  trace::Slices& slices_;
  std::vector<Thread> threads_;                      // by location
  std::vector<Instance> longestCalls_;               // as Job::sites
  std::vector<Time> longestTransfers_;               // likewise
  std::vector<std::pair<PhaseGate, Visits>> gates_;  // by rank, if a phase was asked about
  Span shown_;
  Worst worst_;
};

}  // namespace mpitap::analysis
