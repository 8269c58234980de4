// Where a job stood when its trace ends: the rows that have no ending, and what the ranks had done for each
// other.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <variant>
#include <vector>

#include "analysis/scope.h"
#include "trace/match/outcomes.h"
#include "trace/slices.h"

namespace mpitap::analysis {

struct OpenSend : trace::MessageEnd {};

struct OpenReceive : trace::MessageEnd {
  bool matched;  // its send has started
};

using Operation = std::variant<OpenSend, OpenReceive, trace::Probe, trace::CollectivePart, trace::WindowSync>;

// Whether the recorder numbers its collectives, so that no count stands for them.
inline bool isNumbered(const trace::CollectiveSeries& of) {
  return of.on != trace::ObjectKind::Communicator || of.series != 0;
}

struct OpenOperations {
  struct Position {
    CallSiteId site = kNoSite;  // of the call that the thread is in, or else of its last
    bool inCall = false;
    std::uint64_t polls = 0;  // unsuccessful, since its last other call
    Time since = 0;           // when the call or the polling began, or the last call ended
  };

  struct Thread {
    Position position;
    std::vector<Operation> blocking;  // begun by the call, which cannot end before they do
    std::vector<trace::OperationId> awaited;
    CallSiteId lastInScript = kNoSite;

    static auto fields(auto& t) { return std::tie(t.position, t.blocking, t.awaited, t.lastInScript); }
  };

  // Receiver, communicator, sender and tag.
  using Channel = std::tuple<Rank, trace::CommunicatorId, Rank, std::int32_t>;
  // Window, the rank that made the call, the rank that it named, and the call's kind.
  using Signal = std::tuple<std::uint32_t, Rank, Rank, trace::SyncKind>;
  // Window, holder, and the target in the window's communicator or kAny.
  using Lock = std::tuple<std::uint32_t, Rank, std::int32_t>;
  using Pair = std::pair<Rank, Rank>;  // receiver and sender

  // How well a rank's messages were counted while they were not recorded.
  enum class Counting : std::uint8_t { ByChannel, ByPeer, Lost };

  std::vector<Thread> threads;                                    // by location
  std::vector<std::map<trace::OperationId, Operation>> requests;  // by rank
  absl::flat_hash_map<Channel, std::int64_t> unreceived;          // messages for which no receive was posted
  absl::flat_hash_map<std::pair<trace::CollectiveSeries, Rank>, std::uint64_t> attended;  // collectives
  absl::flat_hash_map<Signal, std::uint64_t> signals;                                     // calls so far
  absl::btree_map<Lock, trace::SyncKind> locks;                                           // held
  std::vector<bool> finalizing;                                                           // by rank

  // The rest is only for a job with calls that were not recorded; see unrecorded.h.
  absl::flat_hash_map<Channel, std::int64_t> underWay;  // sends begun, less receives completed
  std::vector<Counting> counting;                       // by rank
  std::set<Pair> inDoubt;  // messages are under way on channels that nothing names
  std::set<Rank> withUnlistedRequests;
  std::set<Rank> forgetful;        // had no room for all their collectives, locks and epochs
  std::set<Rank> lackingNumbered;  // as those, but for their collectives that are not numbered
  std::set<std::pair<trace::CollectiveSeries, Rank>>
      remembered;                                       // entries of `attended` that hold all the same
  std::vector<trace::Communicator> laterCommunicators;  // without definitions; their ids follow the job's
  std::vector<trace::Window> laterWindows;
};

// Follows one worker's ranks.
class OpenOperationsTracker {
 public:
  using IsMatched = std::function<bool(std::size_t index, std::uint32_t receive)>;

  OpenOperationsTracker(const Scope& scope, trace::Slices& slices);

  void addSlice(const trace::MatchOutcomes& outcomes);
  // After the last. The leader gets all workers' ranks.
  OpenOperations gather(const IsMatched& isMatched);

 private:
  using Requests = std::vector<std::tuple<Rank, trace::OperationId, Operation>>;

  struct Calls {
    std::vector<OpenOperations::Position> interrupted;  // by callbacks
    bool ended = false;                                 // its journal ends in a call
  };

  void add(const trace::RankTables& tables, const trace::Call& call, std::span<const trace::Entry> entries);
  void noteGap(Rank rank);
  void noteLock(Rank rank, const trace::WindowSync& sync);
  void start(const trace::RankTables& tables, OpenOperations::Thread& thread, trace::Entry entry);
  void keepUnended(std::size_t index, const IsMatched& isMatched, Requests& requests);
  void count(const trace::RankTables& tables, trace::Entry entry);
  static void stayIn(const trace::RankTables& tables, OpenOperations::Thread& thread, trace::Entry ending);
  void leave(const trace::RankTables& tables, const trace::Call& call, std::span<const trace::Entry> entries);

  const Scope& scope_;
  trace::Slices& slices_;
  OpenOperations own_;
  bool countsMessages_;
  std::set<Rank> afterGap_;
  std::vector<Calls> calls_;  // by location
};

}  // namespace mpitap::analysis
