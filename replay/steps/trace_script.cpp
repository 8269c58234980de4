#include "replay/steps/trace_script.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace mpitap::replay {
namespace {

using Kind = CollectiveKind;

// Made-up operations, such as a constructor without a parent, count down from here.
constexpr OperationId kLastOperation = std::numeric_limits<OperationId>::max();

template <class What, class... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<What, Kinds> || ...);

// Whether a thread communicates while another is inside a call that does.
bool threadsOverlap(const trace::Job& job, Rank rank) {
  if (job.processes[rank].locations.size() < 2) return false;
  bool overlap = false;
  trace::Time lastEnd = 0;
  std::optional<trace::LocationId> last;
  absl::flat_hash_set<trace::LocationId> communicating;
  trace::RankEvents events(job, rank, {.lookahead = trace::Lookahead::Off});
  for (const trace::Call* row = events.peek(); row != nullptr && !overlap; row = events.peek()) {
    events.take([&, location = row->location]<class What>(trace::Time time, const What& what, auto...) {
      if constexpr (std::is_same_v<What, trace::Leave>) {
        if (communicating.erase(location) == 0) return;
        overlap = last && *last != location && what.entered < lastEnd;
        last = location;
        lastEnd = time;
      } else if (kIsOneOf<What, trace::Send, trace::Post, trace::Received, trace::Finished, trace::Collective,
                          trace::Created>) {
        communicating.insert(location);
      }
    });
  }
  return overlap;
}

std::optional<std::size_t> counterIndex(const trace::Job& job, Rank rank, const ScriptOptions& options) {
  if (!options.counter || job.processes[rank].ending == trace::Ending::Missing) return std::nullopt;
  std::vector<std::string> names;
  for (const std::uint32_t counter : job.processes[rank].counters) names.push_back(job.counters[counter]);
  const auto found = std::ranges::find(names, *options.counter);
  if (found != names.end()) return found - names.begin();
  throw std::runtime_error(fmt::format("rank {} did not record the counter {:?}; {}", rank, *options.counter,
                                       names.empty() ? "record it with 'mpitap run --counters'"
                                                     : fmt::format("it has: {}", fmt::join(names, ", "))));
}

Await awaitOf(const model::FunctionInfo& function, std::size_t requests) {
  const bool tests = function.role == model::Role::Poll;
  switch (function.completion) {
    case model::Completion::One: return tests ? Await::Test : Await::Wait;
    case model::Completion::All: return tests ? Await::Testall : Await::Waitall;
    case model::Completion::Any: return tests ? Await::Testany : Await::Waitany;
    case model::Completion::Some: return tests ? Await::Testsome : Await::Waitsome;
    case model::Completion::Free: return Await::Free;
    case model::Completion::None: break;
  }
  return requests == 1 ? Await::Wait : Await::Waitall;
}

Start startOf(const model::FunctionInfo& function) {
  if (function.starts == model::Starts::One) return Start::Persistent;
  return function.starts == model::Starts::All ? Start::AllPersistent : Start::Immediate;
}

// Makes room for the PeerCounts that may follow, and fills in what they will not tell.
void sizeCounts(Collective& step, const trace::Collective& recorded, const View& view) {
  const std::size_t peers = view.peers().size();
  const bool inter = view.remote != nullptr;
  const bool isRoot = step.root == (inter ? trace::kThisRoot : view.self);
  switch (step.kind) {
    case Kind::Allgather:
    case Kind::Alltoall:
      if (inter) step.peerBlock = recorded.received / peers;
      if (inter) step.block = recorded.sent / (step.kind == Kind::Alltoall ? peers : 1);
      return;
    case Kind::Gatherv: step.receives.resize(isRoot ? peers : 0); break;
    case Kind::Scatterv: step.sends.resize(isRoot ? peers : 0); break;
    case Kind::Allgatherv: step.receives.resize(peers); break;
    case Kind::ReduceScatter: step.receives.resize(view.local->size()); break;
    case Kind::Alltoallv:
    case Kind::Alltoallw:
      step.sends.resize(peers);
      step.receives.resize(peers);
      return;
    case Kind::NeighborAlltoallv:
    case Kind::NeighborAlltoallw: step.sends.resize(view.neighbours->destinations.size()); [[fallthrough]];
    case Kind::NeighborAllgatherv: step.receives.resize(view.neighbours->sources.size()); return;
    default: return;
  }
  if (!inter && !step.sends.empty()) step.sends[view.self] = step.block;
  if (!inter && !step.receives.empty()) step.receives[view.self] = step.block;
}

void addPeerCounts(Collective& step, const trace::PeerCounts& shares) {
  auto& counts = shares.sending && step.kind != Kind::ReduceScatter ? step.sends : step.receives;
  const std::size_t end = std::min(counts.size(), std::size_t{shares.first} + shares.peers);
  for (std::size_t peer = shares.first; peer < end; ++peer) counts[peer] = shares.bytes;
  if (step.inPlace && (step.kind == Kind::Alltoallv || step.kind == Kind::Alltoallw)) {
    auto& mirror = shares.sending ? step.receives : step.sends;
    for (std::size_t peer = shares.first; peer < end; ++peer) mirror[peer] = shares.bytes;
  }
}

}  // namespace

ScriptOptions scriptOptionsOf(const trace::Job& job) {
  ScriptOptions options{.consistency = trace::checkConsistency(job, trace::Strictness::Unmatched)};
  for (Rank rank = 0; rank < job.ranks() && !options.threaded; ++rank) {
    options.threaded = threadsOverlap(job, rank);
  }
  options.withoutConstructors = options.threaded || !options.consistency.complete();
  return options;
}

TraceScript::TraceScript(const trace::Job& job, Rank rank, const ScriptOptions& options)
    : job_(job),
      rank_(rank),
      options_(options),
      counter_(counterIndex(job, rank, options)),
      ownClocks_(options.threaded || counter_),
      events_(job, rank, {.leaveOut = &options.consistency}),
      threads_(job.processes[rank].locations.size()),
      firstLocation_(job.processes[rank].locations.front()),
      functions_(job.functions.size()) {}

const Step* TraceScript::next() {
  if (given_ < ready_.size()) return &ready_[given_++];
  ready_.clear();
  given_ = 0;
  while (ready_.empty() && !drained_) {
    if (const trace::Call* const row = events_.peek()) {
      takeRow(row->location);
      continue;
    }
    drained_ = true;
    ended_ = sessionEnded_.value_or(ended_);
    if (!finalizing_ && !sessionEnded_ && !ownClocks_)
      ready_.push_back({"exit", calls_, workSince(sharedClock_, ended_)});
  }
  return ready_.empty() ? nullptr : &ready_[given_++];
}

std::string TraceScript::where(std::uint64_t place) const {
  return fmt::format("call {} of rank {}", place, rank_);
}

void TraceScript::add(Thread& thread, Call& call, auto&& what) {
  Thread& keeper = timeKeeper(thread);
  const std::int64_t work = call.hasSteps || finalizing_ ? 0 : workSince(keeper, call.entered);
  work_ += work;
  call.hasSteps = true;
  sessionEnded_.reset();
  mostOpen_ = std::max(mostOpen_, open_.size());
  Step& step = ready_.emplace_back();
  step.name = call.function;
  step.place = call.place;
  step.work = work;
  step.what = std::forward<decltype(what)>(what);
}

[[gnu::always_inline]] inline void TraceScript::takeInCall(Thread& thread, const auto& what) {
  Call& call = thread.calls.back();
  trace::Visitor{
      [&](const trace::Send& send) {
        send.cancelled ? count(Approximation::Cancelled) : start(thread, send, true);
      },
      [&](const trace::Post& post) {
        post.arrives ? start(thread, post, false) : count(Approximation::Cancelled);
      },
      [&](const trace::Probe& probe) { thread.probe = probe; },
      [&](const trace::Received& received) { finish(call, received.operation); },
      [&](const trace::Finished& finished) { finish(call, finished.operation); },
      [&](const trace::Collective& collective) { start(thread, collective); },
      [&](const trace::PeerCounts& shares) {
        if (call.collective) addPeerCounts(*call.collective, shares);
      },
      [&](const trace::Created& object) {
        if (object.kind == trace::ObjectKind::Communicator) created(call, object.id);
      },
      [&](const trace::RmaOperation&) { count(Approximation::OneSided); },
      [&](const trace::WindowSync&) { count(Approximation::OneSided); },
      [&](const trace::FileAccess&) { count(Approximation::FileAccess); },
      [](const auto&) {},
  }(what);
}

void TraceScript::takeRow(trace::LocationId location) {
  Thread& thread = threads_[location - firstLocation_];
  events_.take([&]<class What>(trace::Time time, const What& what, Counters counters = {}) {
    if (starting_ && *starting_ != location) {
      Thread& other = threads_[*starting_ - firstLocation_];
      if (!other.calls.empty()) addStarts(other, other.calls.back());
    }
    if (options_.threaded) starting_ = location;
    if (!finalizing_) ended_ = time;

    if constexpr (std::is_same_v<What, trace::Enter>) {
      enter(thread, time, counters, what);
    } else if constexpr (std::is_same_v<What, trace::Leave>) {
      leave(thread, time, counters, what);
    } else if (!thread.calls.empty()) {
      takeInCall(thread, what);
    }
  });
}

void TraceScript::enter(Thread& thread, trace::Time time, Counters counters, const trace::Enter& entry) {
  const std::uint32_t function = job_.sites[entry.site].function;
  if (functions_[function] == nullptr) functions_[function] = &model::functionInfo(job_.functions[function]);
  Call& call = thread.calls.emplace_back(job_.functions[function], functions_[function], ++calls_,
                                         clockOfWork(time, counters));
  if (calls_ == 1) begun_ = time;
  if (Thread& keeper = timeKeeper(thread); !keeper.idleSince) {
    keeper.idleSince = call.entered;
    keeper.workThen = work_;
  }
  if (call.info->role != model::Role::End || finalizing_) return;
  add(thread, call, std::monostate());
  finalizing_ = !call.info->session;
  if (call.info->session) sessionEnded_ = time;
}

void TraceScript::leave(Thread& thread, trace::Time time, Counters counters, const trace::Leave& exit) {
  Call& call = thread.calls.back();
  addStarts(thread, call);
  auto& completed = call.completion.operations;
  completed.insert(completed.end(), call.untilLeave.begin(), call.untilLeave.end());
  if (!completed.empty()) {
    call.completion.how = awaitOf(*call.info, completed.size());
    add(thread, call, std::move(call.completion));
  }

  const bool begins = !started_ && call.info->role == model::Role::Start;
  if (begins) begun_ = time;
  started_ = started_ || begins;
  if (exit.fold) count(Approximation::Poll, exit.calls);
  if (call.hasSteps && options_.threaded) count(Approximation::Threaded);

  Thread& keeper = timeKeeper(thread);
  if (call.hasSteps || begins) {
    keeper.idleSince = clockOfWork(time, counters);
    keeper.workThen = work_;
  } else if (keeper.idleSince && (exit.fold || exit.unfinished || call.info->role == model::Role::Probe)) {
    *keeper.idleSince +=
        clockOfWork(time, counters) - call.entered;  // that was waiting, which a replay does itself
  }
  thread.calls.pop_back();
}

void TraceScript::start(Thread& thread, const trace::Message& message, bool sending) {
  if (latestOurs_ != message.communicator && !view(message.communicator))
    return count(Approximation::Foreign);
  latestOurs_ = message.communicator;
  if (sending) {
    if (message.mode == Mode::Synchronous) count(Approximation::Synchronous);
    if (message.mode == Mode::Buffered) count(Approximation::Buffered);
    if (message.mode == Mode::Ready) count(Approximation::Ready);
    if (message.mode == Mode::Partitioned) count(Approximation::Partitioned);
    if (message.tag > options_.largestTag) count(Approximation::LargeTag);
  }
  Call& call = thread.calls.back();
  const std::optional<trace::Probe> probe = std::exchange(thread.probe, std::nullopt);
  const bool probed = !sending && probe && probe->communicator == message.communicator;
  if (message.request || options_.threaded) {
    call.messages.how = startOf(*call.info);
    if (message.request) {
      open_.insert(message.operation);
    } else {
      call.untilLeave.push_back(message.operation);
    }
  } else {
    call.messages.how = probed && call.info->blockingReceive ? Start::Probed : Start::Blocking;
  }
  const auto tag = static_cast<std::int32_t>(message.tag % (options_.largestTag + std::int64_t{1}));
  auto& ends = call.messages.ends;
  ends.insert(sending && call.messages.blocks() ? ends.begin() : ends.end(),
              {message.operation, message.bytes, message.communicator, message.peer, message.localPeer, tag,
               message.mode, sending, message.series});
}

void TraceScript::start(Thread& thread, const trace::Collective& collective) {
  Call& call = thread.calls.back();
  if (infoOf(collective.kind).manages && options_.withoutConstructors) return;
  const std::optional<View>& seen = view(collective.communicator);
  if (!seen || (isNeighbourhood(collective.kind) && seen->neighbours == nullptr)) {
    return count(Approximation::Foreign);
  }
  if (call.collective) addCollective(thread, call);  // MPI_Startall may start several
  call.collective = {.operation = collective.operation,
                     .communicator = collective.communicator,
                     .kind = collective.kind,
                     .root = collective.localRoot,
                     .block = collective.block,
                     .peerBlock = collective.block,
                     .duplicates = call.info->duplicates,
                     .blocking = !collective.request && !options_.threaded,
                     .inPlace = collective.inPlace,
                     .series = collective.series};
  sizeCounts(*call.collective, collective, *seen);
  if (collective.request) {
    open_.insert(collective.operation);
  } else if (options_.threaded) {
    call.untilLeave.push_back(collective.operation);
  }
}

void TraceScript::created(Call& call, CommunicatorId communicator) {
  if (options_.withoutConstructors || !view(communicator)) return;
  // MPI_Comm_idup cannot add a topology, so such a copy is made beforehand.
  if (call.collective && !call.collective->blocking && view(communicator)->neighbours != nullptr) {
    open_.erase(call.collective->operation);
    return call.collective.reset();
  }
  const bool inter = view(communicator)->remote != nullptr;
  // The two sides of a new intercommunicator share no parent.
  if (!call.collective || (inter && view(call.collective->communicator)->remote == nullptr)) {
    call.collective = {.operation = kLastOperation - call.place,
                       .communicator = communicator,
                       .kind = Kind::CreateCommunicator};
  }
  call.collective->made = communicator;
}

void TraceScript::finish(Call& call, OperationId operation) {
  if (open_.erase(operation) > 0) call.completion.operations.push_back(operation);
}

void TraceScript::addStarts(Thread& thread, Call& call) {
  if (!call.messages.ends.empty()) add(thread, call, call.messages);
  call.messages.ends.clear();
  if (call.collective) addCollective(thread, call);
}

void TraceScript::addCollective(Thread& thread, Call& call) {
  if (call.collective->kind == Kind::FreeCommunicator) views_.erase(call.collective->communicator);
  add(thread, call, *std::exchange(call.collective, std::nullopt));
}

// What other threads computed meanwhile ran beside this thread's work, not before it.
std::int64_t TraceScript::workSince(const Thread& thread, std::int64_t until) const {
  return std::max<std::int64_t>(until - thread.idleSince.value_or(until) - (work_ - thread.workThen), 0);
}

std::int64_t TraceScript::clockOfWork(trace::Time time, Counters counters) const {
  if (!counter_) return time;
  return *counter_ < counters.size() ? counters[*counter_] : 0;
}

const std::optional<View>& TraceScript::view(CommunicatorId communicator) {
  const auto [entry, added] = views_.try_emplace(communicator);
  if (added) {
    const View seen = viewOf(job_, communicator, rank_);
    const auto ours = [](const trace::Group& group) {
      return std::ranges::all_of(group, [](Rank member) { return member >= 0; });
    };
    if (ours(*seen.local) && ours(seen.peers()) && seen.self < std::ssize(*seen.local)) entry->second = seen;
  }
  return entry->second;
}

}  // namespace mpitap::replay
