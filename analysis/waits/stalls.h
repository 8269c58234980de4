// Finds transfers that stalled until their peer next called MPI. Each worker notes when its ranks were absent
// from MPI. A long call asks its peers' workers for the absences that ended while it lasted.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "analysis/thresholds.h"
#include "analysis/waits/dependencies.h"

namespace mpitap::analysis {

class Stalls {
 public:
  Stalls(trace::Slices& slices, GraphWriter& graph, RareDependencies& dependencies);

  // The rank at `index` has made no progress since then, until the call at `end`.
  void addAbsence(std::size_t index, Time since, const Start& end, bool hasOpenOperations) {
    absences_[index].push_back({since, end, hasOpenOperations});
  }
  // Remembers the target until the thread's next synchronisation.
  void start(const trace::OtherOperation& row, const trace::RmaOperation& operation);
  // For a call that ends operations, and may have waited since then. Returns whether it asked anybody.
  bool ask(const trace::RankTables& tables, const trace::Call& call, Time since);
  // After that, for each synchronisation that the call ends.
  void end(const trace::OtherOperation& row, const trace::WindowSync& sync);

  // All workers call it once all calls of the slice are in.
  void answer();

 private:
  struct Absence {
    Time since;
    Start end;
    bool hasOpenOperations;
  };

  struct Question {
    CallRow call;
    Rank peer;
    bool oneSided;
    Span span;
    Time sendStarted;          // kForever unless it is about a send
    std::uint64_t bytes;       // of this send
    std::uint64_t callsBytes;  // of all that the call ends
  };

  // What a thread has begun on a window, and not yet completed.
  struct Accesses {
    std::vector<Rank> targets;
    std::uint64_t bytes = 0;
  };

  void addQuestion(Rank peer, bool oneSided, Time sendStarted = kForever, std::uint64_t bytes = 0);
  std::uint64_t askAbout(const trace::CollectivePart& part);
  std::uint64_t askAbout(const trace::OtherOperation& row);
  Rank targetOf(const trace::WindowSync& sync) const;
  void answer(const Question& question);

  trace::Slices& slices_;
  GraphWriter& graph_;
  RareDependencies& dependencies_;
  support::Mailbox<Question> questions_;
  std::vector<Question> ofCall_;
  std::vector<std::vector<Absence>> absences_;  // by the rank's index, in order
  absl::flat_hash_map<std::pair<LocationId, std::uint32_t>, Accesses> accesses_;
};

}  // namespace mpitap::analysis
