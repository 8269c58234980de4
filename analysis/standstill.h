// Where each rank stood when the trace of a dead or stuck job ends, and whom it was waiting for.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/span.h"
#include "analysis/wait_graph.h"

namespace mpitap::analysis {

class OpenOperations;
struct Scope;

// Sorted. Shared, since thousands of ranks may each wait for the same thousands.
using RankSet = std::shared_ptr<const std::vector<Rank>>;

// Something that a call lacks.
struct Lack {
  RankSet ranks;
  Quorum quorum;
  std::string what;  // "to send a message with tag 7"; it may hold the user's text
};

enum class Stance : std::uint8_t {
  InCall,
  Polling,
  OutsideMpi,  // it died or is still running there
  Exited,      // without MPI_Finalize
};

struct Unfinished {
  Rank rank;
  std::uint32_t thread;
  Stance stance;
  CallSiteId site;  // of its last call, if it is in none
  Time since;
  std::vector<Lack> lacks;

  bool inMpi() const { return stance == Stance::InCall || stance == Stance::Polling; }
  std::vector<Rank> waitsFor() const;
};

struct Standstill {
  std::vector<Unfinished> threads;
  std::vector<std::vector<Rank>> deadlocks;  // see WaitGraph
};

Standstill findStandstill(const Scope& scope, const OpenOperations& open);

}  // namespace mpitap::analysis
