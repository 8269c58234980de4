// Why a job is slow: what holds it up, where, and what mending that would gain.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/counters/factors.h"
#include "analysis/sampled/known_code.h"
#include "analysis/span.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {

// From the most specific to the most general. Where two explain the same loss, the earlier is the cause.
enum class CauseKind : std::uint8_t {
  Io,
  Pickling,
  Blocked,
  PageFaults,
  NoCore,
  ThreadImbalance,
  LockContention,
  NoProgress,
  Creation,  // of communicators or windows, again and again
  SmallMessages,
  LargeMessages,
  Barrier,  // to users, a case of serialisation
  Imbalance,
  Serialisation,
};
constexpr std::size_t kCauseKinds = static_cast<std::size_t>(CauseKind::Serialisation) + 1;

// With all that it calls.
struct ChiefRoutine {
  trace::Frame frame;  // at its costliest line
  Time time;           // of the mean one of the cause's ranks
  Time othersTime;
  double share;  // in the cause
};

// Why ranks lack a core, judged by the worst of them and the ranks that share its cores.
struct CoreShortage {
  enum Reason : std::uint8_t { Unknown, Binding, TooManyRanks, TooManyThreads, OtherProcess };

  Reason reason = Unknown;
  std::vector<Rank> ranks;  // that may run on the cores
  int threads = 0;
  std::vector<int> cores;
  int hostCores = 0;
  const KnownCode* pool = nullptr;  // whose threads they are, if that is known
};

// Whether late ranks have more work, or do the same work more slowly.
struct Slowness {
  std::optional<Factors> factors;  // of their time over the other ranks', if counters tell
  bool isSlowCore = false;
  bool mayBeHost = false;  // no counters tell, but all their routines are slower alike
  std::vector<std::string> hosts;
  bool isWholeHosts = false;  // all ranks there are late, and the job has other hosts
};

struct RootCause {
  bool has(Rank rank) const { return std::ranges::binary_search(ranks, rank); }
  // Those whose mending `gain` stands for.
  std::vector<Rank> ranksToMend() const {
    if (hidden.empty() || gain != jointGain) return ranks;
    std::vector<Rank> both;
    std::ranges::set_union(ranks, hidden.front().ranks, std::back_inserter(both));
    return both;
  }

  CauseKind kind;
  std::vector<Rank> ranks;  // at its root, sorted
  Time gain = 0;
  Time time = 0;  // that the mean one of them spends in it
  std::optional<trace::Frame> code;
  std::vector<ChiefRoutine> routines;  // largest first
  std::optional<Time> since;           // in the job's time, if it began part-way through
  std::optional<Time> until;           // if it ended again; only for an estimate
  CallSiteId site = kNoSite;           // the call that it is about, or that ends its compute region
  double shareOfSite = 1;              // in the cause: of that call or region
  std::vector<CallSiteId> waitSites;   // where the others wait for it, longest first

  // Another bottleneck that would soon set the pace if this one were mended; at most one. If this gains
  // nothing alone, `gain` is that of both.
  std::vector<RootCause> hidden;
  Time jointGain = 0;

  // Of ranks that take turns: those among them that the others wait for.
  std::vector<Rank> awaited;
  // Of an imbalance.
  Time removedGain = 0;  // if the excess went away, and no other rank got it
  Time othersTime = 0;
  bool lateChanges = false;  // the ranks are late at different times
  CallSiteId from = kNoSite;
  bool liesInSteps = false;   // it comes in each, and hardly outside them
  bool inCommonCode = false;  // all ranks make the passes in which most of it lies
  bool onDevice = false;      // the late ranks wait longer for their devices
  Slowness slowness;
  // Of idle threads, if they wait for a lock: the function that takes it, or the script for Python's own.
  std::optional<trace::Frame> lock;
  CoreShortage shortage;
  // Of calls, at `site`.
  std::optional<trace::Frame> caller;  // the program's line that led there, if the site has none
  std::uint64_t calls = 0;             // of the mean rank
  double bytes = 0;                    // of each message
  double queued = 0;    // messages that wait for a blocking receive at once, if it has to search them
  bool packed = false;  // their datatypes have gaps, and they move slowly
  // Of I/O, if known.
  std::string file;
  double shareOfFormatting = 0;
};

// Why a trace cannot tell.
enum class Undiagnosed : std::uint8_t {
  Unfinished,  // the run ends in a standstill
  Failed,      // and had no cause before
  SomeRanks,
  Unrecorded,
  NoTime,
  OtherThreads,
  Unexplained
};

struct Diagnosis {
  bool isEstimate() const { return inGaps > kLeastGain * elapsed; }

  std::vector<RootCause> causes;  // by their gain; none if nothing would gain much
  std::optional<Undiagnosed> unknown;

  // Of the part of the run that it is about.
  Time elapsed = 0;
  std::optional<Time> until;  // in the job's time, if a standstill follows
  Time inGaps = 0;
  double shareInMpi = 0;
  double loadBalance = 1;
};

}  // namespace mpitap::analysis
