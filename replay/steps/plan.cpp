#include "replay/steps/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "support/outside_job/words.h"
#include "trace/problems.h"

namespace mpitap::replay {
namespace {

struct Wording {
  std::string_view what;
  std::string_view onMpi;  // empty where it is exact
  std::string_view inSimGrid;
};

constexpr std::string_view kAsComputation = "they last as long as recorded, and move no data";
constexpr std::string_view kAsWaits = "the request or message is waited for where it was found";
constexpr std::string_view kInTurn = "one thread starts and completes them in the recorded order";
constexpr std::string_view kDetached = "they are sent without waiting for their receives";
constexpr std::string_view kStandard = "they are standard sends";
constexpr std::string_view kWhole = "each is one message";

// By Approximation.
constexpr std::array<Wording, std::tuple_size_v<Approximations>> kWordings{{
    {"one-sided calls", kAsComputation, kAsComputation},
    {"file operations", kAsComputation, kAsComputation},
    {"unsuccessful polls", kAsWaits, kAsWaits},
    {"calls of ranks with concurrent threads", kInTurn, kInTurn},
    {"operations with another job's processes", "they are left out", "they are left out"},
    {"cancelled or abandoned requests", "they are left out", "they are left out"},
    {"synchronous sends", "", kStandard},
    {"buffered sends", kDetached, ""},
    {"ready sends", kStandard, ""},
    {"partitioned sends", kWhole, kWhole},
    {"messages with a tag past this MPI's largest", "the tags wrap around", ""},
}};

void remarkOnGaps(const trace::Job& job, const trace::Consistency& consistency,
                  std::vector<std::string>& remarks) {
  if (!consistency.complete()) {
    remarks.push_back(fmt::format("the trace is incomplete{}; see 'mpitap check'",
                                  job.hasGaps() ? ", and unrecorded calls count as computation" : ""));
  }
  if (consistency.leftOut == 0) return;
  remarks.push_back(fmt::format("left out {} whose other side is not in the trace",
                                support::counted(consistency.leftOut, "operation")));
}

}  // namespace

Plan planOf(const trace::Job& job, ScriptOptions options, Target target) {
  Plan plan{.options = std::move(options)};
  std::deque<TraceScript> scripts;
  std::vector<Script*> all;
  all.reserve(job.processes.size());
  for (Rank rank = 0; rank < job.ranks(); ++rank)
    all.push_back(&scripts.emplace_back(job, rank, plan.options));
  plan.dryRun = runDry(all, &job, Sizes::Trusted);

  remarkOnGaps(job, plan.options.consistency, plan.remarks);
  for (const TraceScript& script : scripts) {
    plan.recorded = std::max(plan.recorded, script.elapsed());
    plan.mostOpen = std::max(plan.mostOpen, script.mostOpen());
  }
  for (std::size_t kind = 0; kind < kWordings.size(); ++kind) {
    std::uint64_t count = 0;
    for (const TraceScript& script : scripts) count += script.approximations()[kind];
    const Wording& wording = kWordings[kind];
    const std::string_view how = target == Target::RealMpi ? wording.onMpi : wording.inSimGrid;
    if (count > 0 && !how.empty()) {
      plan.remarks.push_back(fmt::format("approximated {} {}: {}", count, wording.what, how));
    }
  }
  if (target == Target::SimGrid) return plan;
  remarkOnBuffering(plan.dryRun, plan.remarks);
  if (const auto count = std::ranges::count(plan.dryRun.communicators, true, &CommunicatorUse::reordered)) {
    plan.remarks.push_back(fmt::format(
        "approximated the persistent collectives of {}, whose members start them in different orders: they "
        "are direct messages",
        support::counted(count, "communicator")));
  }
  return plan;
}

void remarkOnBuffering(const DryRun& dryRun, std::vector<std::string>& remarks) {
  const auto ranks =
      std::ranges::count_if(dryRun.ranks, [](const RankNeeds& needs) { return needs.detachedUpTo >= 0; });
  if (ranks == 0) return;
  remarks.push_back(fmt::format(
      "the program would deadlock unless MPI buffers its sends; on {} of {} ranks, sends of up "
      "to {} bytes do not wait for their receives",
      ranks, dryRun.ranks.size(), std::ranges::max(dryRun.ranks, {}, &RankNeeds::detachedUpTo).detachedUpTo));
}

}  // namespace mpitap::replay
