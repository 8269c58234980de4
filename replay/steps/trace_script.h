// A rank's recorded calls as steps. Whatever neither sends nor waits becomes computation.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <vector>

#include "model/functions.h"
#include "replay/steps/steps.h"
#include "trace/consistency.h"
#include "trace/rank_events.h"

namespace mpitap::replay {

// What must be known of the whole job before a rank's calls can become steps.
struct ScriptOptions {
  trace::Consistency consistency;
  // Some rank's threads communicate at the same time. Every call then starts at its enter and
  // completes at its leave, so that one thread can make them all.
  bool threaded = false;
  // Constructors cannot be run where they stand: some are missing, or have no order.
  bool withoutConstructors = false;
  std::optional<std::string> counter;   // measures computation, in place of time
  std::int32_t largestTag = INT32_MAX;  // of the MPI that will run the steps; larger ones wrap around
};

ScriptOptions scriptOptionsOf(const trace::Job& job);

enum class Approximation : std::uint8_t {
  OneSided,
  FileAccess,
  Poll,
  Threaded,
  Foreign,
  Cancelled,
  Synchronous,
  Buffered,
  Ready,
  Partitioned,
  LargeTag,
  Kinds,
};
using Approximations = std::array<std::uint64_t, static_cast<std::size_t>(Approximation::Kinds)>;

class TraceScript : public Script {
 public:
  TraceScript(const trace::Job& job, Rank rank, const ScriptOptions& options);

  const Step* next() override;
  std::string where(std::uint64_t place) const override;

  // Of the steps so far.
  const Approximations& approximations() const { return approximations_; }
  std::size_t mostOpen() const { return mostOpen_; }  // requests at once
  trace::Time elapsed() const { return std::max<trace::Time>(ended_ - begun_, 0); }

 private:
  // An open call, and what it has done since its last steps.
  struct Call {
    // Without a constructor, each call would begin by clearing all of this.
    Call(std::string_view name, const model::FunctionInfo* ofFunction, std::uint64_t ordinal,
         std::int64_t time)
        : function(name), info(ofFunction), place(ordinal), entered(time) {}

    std::string_view function;
    const model::FunctionInfo* info;
    std::uint64_t place;
    std::int64_t entered;  // on the clock of work
    Messages messages = {};
    Completion completion = {};
    std::optional<Collective> collective = {};
    absl::InlinedVector<OperationId, 2> untilLeave = {};  // started apart, in a threaded job
    bool hasSteps = false;
  };

  struct Thread {
    std::vector<Call> calls;
    std::optional<std::int64_t> idleSince;  // on the clock of work, which stops while it is in MPI
    std::int64_t workThen = 0;              // all threads' work in steps, at that time
    std::optional<trace::Probe> probe;      // waits to learn from a receive what it found
  };

  using Counters = std::span<const std::int64_t>;

  void takeRow(trace::LocationId location);
  void takeInCall(Thread& thread, const auto& what);
  void enter(Thread& thread, trace::Time time, Counters counters, const trace::Enter& entry);
  void leave(Thread& thread, trace::Time time, Counters counters, const trace::Leave& exit);
  void start(Thread& thread, const trace::Message& message, bool sending);
  void start(Thread& thread, const trace::Collective& collective);
  void created(Call& call, CommunicatorId communicator);
  void finish(Call& call, OperationId operation);
  void addStarts(Thread& thread, Call& call);
  void addCollective(Thread& thread, Call& call);
  void add(Thread& thread, Call& call, auto&& what);
  std::int64_t workSince(const Thread& thread, std::int64_t until) const;
  std::int64_t clockOfWork(trace::Time time, Counters counters) const;
  Thread& timeKeeper(Thread& thread) { return ownClocks_ ? thread : sharedClock_; }
  const std::optional<View>& view(CommunicatorId communicator);
  void count(Approximation kind, std::uint64_t times = 1) {
    approximations_[static_cast<std::size_t>(kind)] += times;
  }

  const trace::Job& job_;
  Rank rank_;
  const ScriptOptions& options_;
  std::optional<std::size_t> counter_;
  bool ownClocks_;
  trace::RankEvents events_;
  std::vector<Thread> threads_;  // as the rank's locations
  trace::LocationId firstLocation_;
  std::vector<const model::FunctionInfo*> functions_;  // as Job::functions; null until it is called
  Thread sharedClock_;                                 // threads that take turns compute as one
  // Nothing where a member belongs to another job.
  absl::flat_hash_map<CommunicatorId, std::optional<View>> views_;
  std::optional<CommunicatorId> latestOurs_;  // the latest message's that has a view
  absl::flat_hash_set<OperationId> open_;
  std::vector<Step> ready_;
  std::size_t given_ = 0;                      // of those
  std::optional<trace::LocationId> starting_;  // in a threaded job, whose call has steps to come
  std::uint64_t calls_ = 0;
  std::int64_t work_ = 0;
  trace::Time begun_ = 0;
  trace::Time ended_ = 0;
  std::optional<trace::Time> sessionEnded_;  // the end of the run, unless another step follows
  std::size_t mostOpen_ = 0;
  bool started_ = false;
  bool finalizing_ = false;
  bool drained_ = false;
  Approximations approximations_ = {};
};

}  // namespace mpitap::replay
