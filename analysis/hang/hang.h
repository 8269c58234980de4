// Where each rank stood when the trace of a dead or stuck job ends, and whom it was waiting for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/hang/wait_graph.h"
#include "analysis/sampled/last_seen.h"
#include "analysis/span.h"

namespace mpitap::analysis {

struct OpenOperations;
struct Scope;

// Sorted. Shared, since thousands of ranks may each wait for the same thousands.
using RankSet = std::shared_ptr<const std::vector<Rank>>;

// Something that a call waits for.
struct BlockedOn {
  RankSet ranks;
  Quorum quorum;
  std::string what;           // "to send a message with tag 7"; it may hold the user's text
  bool certain = true;        // if not, calls that were not recorded may have done it
  std::string nearMiss = {};  // "wants tag 5; tag 6 is waiting"
};

enum class ThreadState : std::uint8_t {
  InCall,
  Polling,
  OutsideMpi,  // it died or is still running there
  Exited,      // without MPI_Finalize
};

struct Unfinished {
  Rank rank;
  std::uint32_t thread;
  ThreadState state;
  CallSiteId site;  // of its last call, if it is in none
  Time since;
  std::vector<BlockedOn> blockedOn;
  // With a lag, this is only where it was last seen. If it was moving then, nothing is said of its waiting.
  trace::Lag lag = trace::Lag::None;
  int signal = 0;     // of the fault that ended the rank
  SeenThread seen;    // at that fault or its last sample; or only the frames of its call
  SeenThread worker;  // another thread that it seems to wait for
  SuddenEnd killed;   // if the rank's samples end well before the job does

  bool inMpi() const { return state == ThreadState::InCall || state == ThreadState::Polling; }
  std::vector<Rank> waitsFor() const;
};

struct Hang {
  std::vector<Unfinished> threads;
  std::vector<std::vector<Rank>> deadlocks;  // see WaitGraph
  std::vector<CallSiteId> lastInScript;      // by rank: the last call that a script made
  Time lastSeen = 0;                         // the latest time at which the job is known to have lived
  Time reachedByAll = kForever;

  Time lengthOf(const Unfinished& thread) const { return std::max<Time>(lastSeen - thread.since, 0); }
};

Hang analyseHang(const Scope& scope, const OpenOperations& open, Time lastSeen);

}  // namespace mpitap::analysis
