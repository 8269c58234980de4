// Keeps the calls, operations, messages, waits and phases of one worker's ranks, as the first pass goes by.
#pragma once

#include <vector>

#include "analysis/detail/detail.h"
#include "analysis/detail/page_collector.h"
#include "analysis/scope.h"
#include "trace/match/outcomes.h"
#include "trace/slices.h"

namespace mpitap::analysis {

class DetailCollector {
 public:
  // It tells `page`, if there is one, of all that it meets.
  DetailCollector(const Scope& scope, Detail& detail, trace::Slices& slices, PageCollector* page);

  // All workers call these, which use the waits up.
  void addSlice(const trace::MatchOutcomes& outcomes, std::vector<SingleWait>& waits);
  void finish(Span run, std::vector<SingleWait>& waits);

 private:
  struct OpenCall {
    Time enter;
    std::vector<OperationRecord> operations = {};
    std::vector<std::int64_t> counters = {};
    std::vector<std::pair<trace::Entry, OperationRecord>> blocking = {};  // that have not ended
  };

  struct Thread {
    std::vector<OpenCall> open = {};  // those beyond `depth` are kept for their room
    std::size_t depth = 0;
    std::vector<std::pair<std::uint32_t, Time>> phases = {};  // each with its begin
    Time phaseSince = 0;                                      // the innermost has been that
  };

  void addRow(const trace::RankTables& tables, const trace::Call& call,
              std::span<const trace::Entry> entries);
  bool isWanted(const trace::RankTables& tables, trace::Entry entry) const;
  void addEntries(OpenCall& open, const trace::RankTables& tables,
                  std::span<const trace::Entry> entries) const;
  void leave(OpenCall& open, const trace::RankTables& tables, const trace::Call& call);
  void mark(Thread& thread, const trace::Call& call);
  void endStretchOfPhase(LocationId location, Time time, Span shown);
  void addMessage(const trace::MatchedMessage& matched);
  void addWaits(std::vector<SingleWait>& waits);

  const Scope& scope_;
  Detail& detail_;
  trace::Slices& slices_;
  PageCollector* page_;
  const bool keepsEveryEnd_;  // of a message, as the page shows them; the database has one row for all
  support::Mailbox<MessageRecord> toSenders_;
  std::vector<Thread> threads_;  // by location
};

}  // namespace mpitap::analysis
