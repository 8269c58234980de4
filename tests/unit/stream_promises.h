// Checks what trace/events.h and trace/rank_events.h promise of any trace, however damaged.
#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "rank_stream.h"
#include "trace/matching.h"

namespace mpitap::trace {

// Throws std::logic_error.
class Promises {
 public:
  explicit Promises(const Job& job) : job_(job) {}

  template <class Stream>
  void check(Stream&& stream) && {
    while ((event_ = stream.next()) != nullptr) {
      keep(event_->time >= now_, "time never goes back");
      now_ = event_->time;
      keep(job_.locations.at(event_->location).rank == event_->rank, "a location is its rank's");
      keep(
          event_->counters.empty() || event_->counters.size() == job_.processes[event_->rank].counters.size(),
          "counters are all there, or none");
      const bool anywhere = std::holds_alternative<Enter>(event_->what) ||
                            std::holds_alternative<PhaseMark>(event_->what) ||
                            std::holds_alternative<RecordingState>(event_->what);
      keep(anywhere || !calls_[event_->location].empty(), "operations lie in calls");
      std::visit([this](const auto& what) { this->see(what); }, event_->what);
    }
    for (const auto& [location, calls] : calls_) keep(calls.empty(), "every call ends");
    for (const auto& [location, phases] : phases_) keep(phases.empty(), "every phase ends");
    keep(arriving_.empty(), "a receive that is to arrive does");
    for (const Total& total : stream.remainder().totals)
      keep(total.site < job_.sites.size(), "a total's site exists");
  }

 private:
  static void keep(bool kept, const char* promise) {
    if (!kept) throw std::logic_error(std::string("broken promise: ") + promise);
  }
  void keepPeer(CommunicatorId id, Rank peer, std::int32_t local) const {
    const Communicator& communicator = job_.communicators.at(id);
    const auto holds = [&](std::uint32_t group) {
      return static_cast<std::size_t>(local) < job_.groups.at(group).size() &&
             job_.groups[group][local] == peer;
    };
    keep(holds(communicator.group) || (communicator.otherGroup && holds(*communicator.otherGroup)),
         "a peer is a member");
  }
  void begin(OperationId id) { keep(begun_.emplace(event_->rank, id).second, "an operation begins once"); }
  void end(OperationId id) {
    keep(begun_.contains({event_->rank, id}) && ended_.emplace(event_->rank, id).second,
         "what ends has begun");
  }

  void see(const Enter& enter) {
    auto& calls = calls_[event_->location];
    keep(job_.sites.at(enter.site).function < job_.functions.size() && enter.depth == calls.size(),
         "calls nest");
    calls.emplace_back(enter.site, now_);
  }
  void see(const Leave& leave) {
    auto& calls = calls_[event_->location];
    keep(calls.back() == std::pair(leave.site, leave.entered) && leave.loopEnd >= now_,
         "a Leave fits its Enter");
    calls.pop_back();
  }
  void see(const Send& send) {
    begin(send.operation);
    keepPeer(send.communicator, send.peer, send.localPeer);
  }
  void see(const Post& post) {
    begin(post.operation);
    if (post.peer != kAny) keepPeer(post.communicator, post.peer, post.localPeer);
    if (post.arrives) arriving_[{event_->rank, post.operation}] = post;
  }
  void see(const Received& received) {
    end(received.operation);
    const auto post = arriving_.extract({event_->rank, received.operation});
    keep(post && post.mapped().peer == received.peer && post.mapped().tag == received.tag &&
             post.mapped().bytes == received.bytes && received.posted <= now_,
         "a Post foretells its Received");
  }
  void see(const Finished& finished) {
    end(finished.operation);
    keep(finished.outcome != Outcome::Failed, "nothing ends as Failed");
  }
  void see(const Awaited& awaited) {
    keep(begun_.contains({event_->rank, awaited.operation}), "what is awaited has begun");
  }
  void see(const Probe& probe) {
    keep(probe.communicator < job_.communicators.size() && probe.peer < job_.ranks(),
         "a probe's peer exists");
  }
  void see(const Collective& collective) {
    begin(collective.operation);
    keep(collective.communicator < job_.communicators.size(), "a collective's communicator exists");
    if (collective.localRoot >= 0) keepPeer(collective.communicator, collective.root, collective.localRoot);
  }
  void see(const Created& created) {
    const std::array sizes{job_.communicators.size(), job_.windows.size(), job_.files.size()};
    keep(created.id < sizes.at(static_cast<std::size_t>(created.kind)), "what is created exists");
  }
  void see(const RmaOperation& transfer) {
    begin(transfer.operation);
    keepPeer(job_.windows.at(transfer.window).communicator, transfer.target, transfer.localTarget);
  }
  void see(const WindowSync& sync) {
    keep(sync.window < job_.windows.size() && sync.group < job_.groups.size(), "a window exists");
  }
  void see(const FileAccess& access) {
    begin(access.operation);
    keep(access.file < job_.files.size(), "a file exists");
  }
  void see(const PhaseMark& mark) {
    auto& phases = phases_[event_->location];
    keep(mark.phase < job_.phases.size() && (mark.begins || (!phases.empty() && phases.back() == mark.phase)),
         "phases nest");
    mark.begins ? phases.push_back(mark.phase) : phases.pop_back();
  }
  void see(const PeerCounts&) {}
  void see(const RecordingState&) {}

  using Operation = std::pair<Rank, OperationId>;

  const Job& job_;
  const Event* event_ = nullptr;
  Time now_ = 0;
  std::map<LocationId, std::vector<std::pair<SiteId, Time>>> calls_;
  std::map<LocationId, std::vector<std::uint32_t>> phases_;
  std::set<Operation> begun_, ended_;
  std::map<Operation, Post> arriving_;
};

// The job's messages in the order of their arrival. Checks that each is one rank's send and another's
// receive.
inline std::vector<MatchedMessage> matchedMessages(const Job& job, std::size_t sliceCalls = 0) {
  std::map<std::pair<Rank, OperationId>, Rank> receivers;
  std::set<std::tuple<Rank, Time, Rank>> arrivals;  // receiver, time and sender
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    for (RankStream stream(job, rank); const Event* const event = stream.next();) {
      if (const auto* const send = std::get_if<Send>(&event->what))
        receivers[{rank, send->operation}] = send->peer;
      if (const auto* const received = std::get_if<Received>(&event->what))
        arrivals.emplace(rank, event->time, received->peer);
    }
  }
  std::vector<MatchedMessage> messages = fromWorkers(job, [&](support::WorkerGroup& workers) {
    std::vector<MatchedMessage> own;
    Slices slices(job, workers, {.calls = sliceCalls});
    for (Matching matching(slices, KeepMessages::Yes); matching.next();)
      std::ranges::copy(matching.outcomes().messages, std::back_inserter(own));
    std::vector<MatchedMessage> all;
    for (const auto& part : support::gather(workers, own)) std::ranges::copy(part, std::back_inserter(all));
    return all;
  });
  std::set<std::uint64_t> ids;
  for (const MatchedMessage& message : messages) {
    // A stream that looks further ahead may learn that the send was refused.
    const auto send = receivers.find({job.locations.at(message.send.location).rank, message.sendOperation});
    if (send != receivers.end() && send->second != job.locations.at(message.receiver).rank)
      throw std::logic_error("a message went to another rank");
    if (!arrivals.contains({job.locations.at(message.receiver).rank, message.received,
                            job.locations[message.send.location].rank}))
      throw std::logic_error("a message came from another rank");
    if (!ids.insert(messageId(job, message.send.location, message.sendOperation)).second)
      throw std::logic_error("a send is in two messages");
  }
  std::ranges::stable_sort(messages, {}, &MatchedMessage::received);
  return messages;
}

inline MatchChecksum checksumOfAllRanks(const Job& job) {
  MatchChecksum all;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    RankChecksum own(job, rank);
    RankStream stream(job, rank, {.lookahead = Lookahead::Off, .checksum = &own});
    while (stream.next() != nullptr) continue;
    all += own.value();
  }
  return all;
}

// A writer that goes by the checksum leaves out what matching would have it leave out.
inline void checkOmissions(const Job& job) {
  Omissions omissions(job);
  omissions.verify(checksumOfAllRanks(job));
  if (omissions.found().leftOut != checkConsistency(job, Strictness::Unrecorded).leftOut)
    throw std::logic_error("the checksum hid an operation without its other side");
}

inline void checkPromises(const Job& job) {
  checkOmissions(job);
  const Consistency unmatched = checkConsistency(job, Strictness::Unmatched);
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    Promises(job).check(RankStream(job, rank));
    Promises(job).check(RankStream(job, rank, {.leaveOut = &unmatched, .sliceCalls = 3}));
  }
  matchedMessages(job, 4);
}

}  // namespace mpitap::trace
