#include <fmt/format.h>

#include <map>

#include "report/findings.h"
#include "report/sampled_views.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

std::string deadlockWords(const Results& report, const std::vector<Rank>& cycle) {
  constexpr std::size_t kMostSteps = 8;
  std::string words = fmt::format("deadlock: rank {} waits for ", cycle.front());
  for (std::size_t step = 1; step < std::min(cycle.size(), kMostSteps); ++step)
    words += fmt::format("rank {}, which waits for ", cycle[step]);
  if (cycle.size() > kMostSteps)
    words += fmt::format("rank {}, and so on through {} ranks, back to ", cycle[kMostSteps],
                         countWords(cycle.size()));
  words += cycle.size() == 1 ? "itself" : fmt::format("rank {}", cycle.front());
  const auto threaded = [&](Rank rank) { return report.scope.job.processes[rank].locations.size() > 1; };
  return std::ranges::any_of(cycle, threaded) ? words + ", unless another of their threads steps in" : words;
}

// The ranks of a cycle would all go on if MPI took their messages off their hands.
bool isOfSends(const Results& report, const std::vector<Rank>& cycle) {
  const auto sends = [&](const Unfinished& thread) {
    const std::string& function = report[thread.site].function;
    return thread.inMpi() && (function == "MPI_Send" || function == "MPI_Send_c" || function == "MPI_Ssend");
  };
  const std::vector<Unfinished>& threads = report.hang.threads;
  return std::ranges::all_of(cycle, [&](Rank rank) {
    return std::any_of(std::ranges::lower_bound(threads, rank, {}, &Unfinished::rank),
                       std::ranges::upper_bound(threads, rank, {}, &Unfinished::rank), sends);
  });
}

constexpr const char* kSendsAdvice =
    "each rank of the deadlock sends before it receives, and MPI buffers only small messages of MPI_Send; "
    "use MPI_Sendrecv, or post an MPI_Irecv first";

// Of the rank that fell silent first; empty if none did.
std::string deathWords(const Results& report) {
  const Unfinished* first = nullptr;
  for (const Unfinished& thread : report.hang.threads) {
    if (thread.killed.time != 0 && (first == nullptr || thread.killed.time < first->killed.time))
      first = &thread;
  }
  if (first == nullptr) return "";
  const auto& [time, memoryBefore, memory, grownIn] = first->killed;
  std::string words = fmt::format("rank {} was probably killed first: its samples end {} before the job's",
                                  first->rank, timeWords(report.hang.lastSeen - time));
  if (memory < kLeastFatalMemory || memory < (1 + kLeastGain) * memoryBefore) return words;
  return words +
         fmt::format("; its memory had grown from {} to {} in about a second{}, so the host may have run out",
                     bytesWords(memoryBefore), bytesWords(memory),
                     grownIn.module.empty() ? "" : ", in " + routineWords(grownIn));
}

std::string stackAdvice(const Results& report) {
  const auto& threads = report.hang.threads;
  const auto first = std::ranges::find_if(threads, [](const Unfinished& one) { return one.seen.outOfStack; });
  if (first == threads.end()) return "";
  return fmt::format(
      "rank {} ran out of stack: raise {}, or look for a large local array or an endless recursion",
      first->rank, first->seen.name.empty() ? "'ulimit -s'" : "OMP_STACKSIZE or the thread's size");
}

// Python finalizes MPI after the script has ended, so that call has no line of the script.
std::string endedScriptWords(const Results& report) {
  const trace::Job& job = report.scope.job;
  if (std::ranges::none_of(job.frames, &trace::Frame::isInScript)) return "";
  const auto endsOutsideScript = [](const CallSite& call) {
    return call.info.role == model::Role::End && !call.frame.isInScript();
  };
  std::vector<Rank> ended;
  bool anyInScript = false;
  for (const Unfinished& thread : report.hang.threads) {
    const CallSite& call = report[thread.site];
    if (thread.inMpi() && endsOutsideScript(call)) ended.push_back(thread.rank);
    anyInScript |= thread.inMpi() && call.frame.isInScript() && call.info.role != model::Role::End;
  }
  // That call may return when the launcher ends the job.
  if (std::ranges::any_of(report.profile.sites,
                          [&](const SiteProfile& site) { return endsOutsideScript(report[site.site]); })) {
    for (Rank rank = 0; rank < job.ranks(); ++rank) {
      if (job.processes[rank].ending == trace::Ending::Finalized) ended.push_back(rank);
    }
  }
  std::ranges::sort(ended);
  if (ended.empty() || !anyInScript) return "";
  const CallSiteId last = report.hang.lastInScript[ended.front()];
  return fmt::format(
      "the script of {} has ended{}, perhaps by an uncaught exception, while others are still in its MPI "
      "calls; "
      "with 'python3 -m mpi4py SCRIPT', an exception ends the whole job",
      trace::rankList(ended), last == kNoSite ? "" : " after " + placeWords(report[last].frame));
}

std::string blockerWords(const Unfinished& thread) {
  constexpr std::size_t kMostBlockers = 3;
  std::vector<std::string> parts;
  for (const BlockedOn& blocker : thread.blockedOn) {
    std::string whom = blocker.ranks->empty() ? "a process of another job" : trace::rankList(*blocker.ranks);
    if (blocker.quorum == Quorum::Any && blocker.ranks->size() > 1) whom = "any of " + whom;
    const std::string part =
        fmt::format("for {} {}{}{}", whom, blocker.what, blocker.certain ? "" : ", unless that is done",
                    blocker.nearMiss.empty() ? "" : " (" + blocker.nearMiss + ")");
    if (std::ranges::count(parts, part) > 0) continue;
    parts.push_back(parts.size() < kMostBlockers ? part : "for more");
    if (parts.size() > kMostBlockers) break;
  }
  if (parts.empty()) return "";
  return fmt::format(", waiting {}", fmt::join(parts, "; "));
}

// Nothing if the trace ends too soon after the ranks' last steps to tell.
std::string lengthWords(const Results& report) {
  constexpr Time kLeastHang = 100'000'000;
  const Hang& hang = report.hang;
  const Unfinished* longest = nullptr;
  Time since = 0;
  for (const Unfinished& thread : hang.threads) {
    if (thread.lag == trace::Lag::Moving) return "";
    since = std::max(since, thread.since);
    if (thread.inMpi() && (longest == nullptr || thread.since < longest->since)) longest = &thread;
  }
  if (longest == nullptr || hang.lengthOf(*longest) < kLeastHang) return "";
  const auto span = [&](Time from) {
    return fmt::format("for {}, since {} into the run", timeWords(hang.lastSeen - from),
                       timeWords(std::max<Time>(from - report.scope.start, 0)));
  };
  if (2 * (hang.lastSeen - since) >= hang.lengthOf(*longest))
    return "the ranks below have stood still " + span(since);
  return fmt::format("rank {} has stood still {}", longest->rank, span(longest->since));
}

std::string lagWords(const Results& report) {
  std::vector<Rank> ranks;
  for (const Unfinished& thread : report.hang.threads) {
    if (thread.lag != trace::Lag::None && (ranks.empty() || ranks.back() != thread.rank))
      ranks.push_back(thread.rank);
  }
  if (ranks.empty()) return "";
  return "the folder may lack the last second of " + trace::rankList(ranks) +
         ", so it shows only where each was last seen";
}

// Threads that stand at one place, in groups that wait for the same.
class Place {
 public:
  void add(const Unfinished& thread, std::size_t most) {
    const std::string blockedOn = blockerWords(thread) + lastSeenWords(thread);
    // Ranks in the same routine go together, though their times and lines differ.
    const std::string key = blockerWords(thread) + lastSeenRoutine(thread);
    const auto known = index_.find(key);
    if (known != index_.end()) return groups_[known->second].second.push_back(thread.rank);
    inMpi_ = thread.inMpi();
    if (groups_.size() == most) return others_.push_back(thread.rank);
    index_[key] = groups_.size();
    groups_.push_back({blockedOn, {thread.rank}});
  }

  void describe(const std::string& where, std::vector<std::string>& lines) const {
    for (const auto& [blockedOn, ranks] : groups_)
      lines.push_back(trace::rankList(ranks) + where + blockedOn);
    if (!others_.empty())
      lines.push_back(trace::rankList(others_) + where +
                      (inMpi_ ? ", waiting for others" : ", in other routines") + "; --json lists them");
  }

 private:
  std::vector<std::pair<std::string, std::vector<Rank>>> groups_;
  std::map<std::string, std::size_t> index_;
  std::vector<Rank> others_;
  bool inMpi_ = true;
};

}  // namespace

std::string standingWords(const Results& report, const Unfinished& thread) {
  std::string call = callWords(report[thread.site]);
  const std::vector<trace::Frame>& stack = thread.seen.stack;
  const auto line = std::ranges::find_if(stack, [](const trace::Frame& frame) { return frame.line > 0; });
  if (thread.inMpi() && thread.signal == 0 && report[thread.site].frame.line == 0 && line != stack.end())
    call += ", from " + placeWords(*line);
  const std::string after = thread.site == kNoSite ? "" : ", after " + call;
  const std::string seen = thread.lag == trace::Lag::None ? "" : "last seen ";
  if (thread.signal != 0 && thread.inMpi()) return crashWords(thread) + "; it was " + seen + "in " + call;
  if (thread.signal != 0)
    return crashWords(thread) + (seen.empty() ? "" : "; it was last seen outside MPI") + after;
  switch (thread.state) {
    case ThreadState::InCall: return seen + "in " + call;
    case ThreadState::Polling: return seen + "polling " + call;
    case ThreadState::OutsideMpi:
      return seen +
             (thread.seen.time != 0 || !seen.empty() ? "outside MPI"
                                                     : "outside MPI (computing, or died there)") +
             after;
    case ThreadState::Exited: break;
  }
  return "exited without MPI_Finalize" + after;
}

std::vector<std::string> hangWords(const Results& report, std::size_t most) {
  std::vector<std::string> lines;
  const auto add = [&](std::string line) {
    if (!line.empty()) lines.push_back(std::move(line));
  };
  const std::string death = deathWords(report);
  add(death);
  add(stackAdvice(report));
  add(endedScriptWords(report));
  const auto& deadlocks = report.hang.deadlocks;
  for (std::size_t index = 0; index < std::min(deadlocks.size(), most); ++index)
    lines.push_back(deadlockWords(report, deadlocks[index]));
  if (deadlocks.size() > most) lines.push_back("and " + countWords(deadlocks.size() - most, "more deadlock"));

  if (!deadlocks.empty() && isOfSends(report, deadlocks.front())) add(kSendsAdvice);
  add(lagWords(report));
  if (death.empty()) add(lengthWords(report));

  std::vector<std::string> order;
  std::map<std::string, Place> places;
  for (const Unfinished& thread : report.hang.threads) {
    const std::string where =
        fmt::format("{}: {}", thread.thread == 0 ? "" : fmt::format(", thread {}", thread.thread),
                    standingWords(report, thread));
    if (!places.contains(where)) order.push_back(where);
    places[where].add(thread, most);
  }
  for (const std::string& where : order) places[where].describe(where, lines);
  return lines;
}

}  // namespace mpitap::report
