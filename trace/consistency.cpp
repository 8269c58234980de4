#include "trace/consistency.h"

#include <algorithm>
#include <functional>

#include "trace/matching.h"

namespace mpitap::trace {
namespace {

using Ranges = std::vector<Consistency::Range>;

void sortAndJoin(Ranges& ranges) {
  std::ranges::sort(ranges, {}, &Consistency::Range::first);
  std::size_t kept = 0;
  for (const Consistency::Range range : ranges) {
    if (kept != 0 && range.first <= ranges[kept - 1].last + 1) {
      ranges[kept - 1].last = std::max(ranges[kept - 1].last, range.last);
    } else {
      ranges[kept++] = range;
    }
  }
  ranges.resize(kept);
}

// One worker's share.
class ConsistencyCheck {
 public:
  ConsistencyCheck(const Job& job, support::WorkerGroup& workers, Strictness strictness,
                   std::size_t sliceCalls)
      : strict_(strictness == Strictness::Unmatched),
        slices_(job, workers, {.calls = sliceCalls}),
        matching_(slices_),
        listed_(job.ranks()) {}

  Consistency run() && {
    while (matching_.beginSlice()) {
      for (std::size_t index = 0; index < slices_.size(); ++index) countAndMatch(index);
      matching_.exchange();
      listLosses();
      for (const ShortReceive& receive : matching_.outcomes().shortReceives)
        trueSizes_.push_back({receive.rank, {receive.operation, receive.bytes}});
    }
    for (std::size_t index = 0; index < slices_.size(); ++index) {
      for (const Total& total : slices_.remainder(index).totals) {
        counts_.calls += total.calls;
        counts_.counted[static_cast<std::size_t>(total.reason)] += total.calls;
      }
    }
    return combine();
  }

 private:
  void countAndMatch(std::size_t index) {
    Matching<>::Ends& ends = matching_.beginRank(index);
    std::uint64_t plain = 0;
    ends.tables.forEachCall([&](const Call& call, std::span<const Entry> entries) {
      for (const Entry entry : entries) matching_.add(ends, call, entry);
      plain += call.has(Call::kEnds) ? 1 : 0;
      if (!call.has(Call::kFold | Call::kUnfinished)) [[likely]]
        return;
      const std::uint64_t calls = ends.tables.foldOf(call).calls;
      counts_.calls += calls - 1;
      (call.has(Call::kFold) ? counts_.folded : counts_.unfinished) += calls;
    });
    counts_.calls += plain;
  }

  void listLosses() {
    for (const LostEnd& end : matching_.outcomes().lostEnds) {
      if (strict_ || end.loss < Loss::Unreceived) list(end.rank, end.operation);
    }
    // Fences and collective I/O stay: a reader needs them for the transfers that they complete.
    for (const LostPart& part : matching_.outcomes().lostParts) {
      if (part.on == ObjectKind::Communicator && (strict_ || part.absence < Absence::NeverCame))
        list(part.rank, part.operation);
    }
  }

  void list(Rank rank, OperationId id) {
    ++counts_.leftOut;
    Ranges& ranges = listed_[rank];
    if (!ranges.empty() && ranges.back().last + 1 == id) return void(ranges.back().last = id);
    if (ranges.size() == ranges.capacity()) {
      sortAndJoin(ranges);
      ranges.reserve(2 * ranges.size() + 16);
    }
    ranges.push_back({id, id});
  }

  Consistency combine() {
    MatchSummary summary = matching_.finish();
    Consistency all{
        {}, std::move(summary.problems), summary.counts.messages, std::vector<Ranges>(listed_.size())};
    for (const CallCounts& part : support::allGather(slices_.group, counts_)) {
      all.calls += part.calls;
      all.folded += part.folded;
      all.unfinished += part.unfinished;
      all.leftOut += part.leftOut;
      std::ranges::transform(all.counted, part.counted, all.counted.begin(), std::plus());
    }
    std::vector<std::pair<Rank, Consistency::Range>> own;
    for (Rank rank = 0; rank < slices_.job.ranks(); ++rank) {
      sortAndJoin(listed_[rank]);
      for (const Consistency::Range range : std::exchange(listed_[rank], {})) own.emplace_back(rank, range);
    }
    const std::size_t receivers = slices_.job.processGroup().size();  // threads share their leader's result
    for (const auto& part : support::sendToFirst(slices_.group, receivers, std::move(own))) {
      for (const auto& [rank, range] : part) all.listed[rank].push_back(range);
    }
    for (Ranges& ranges : all.listed) sortAndJoin(ranges);
    for (const auto& part : support::sendToFirst(slices_.group, receivers, std::move(trueSizes_))) {
      for (const auto& [rank, size] : part) all.trueSizes[rank].push_back(size);
    }
    for (auto& [rank, sizes] : all.trueSizes) std::ranges::sort(sizes, {}, &Consistency::TrueSize::operation);
    return all;
  }

  bool strict_;
  Slices slices_;
  Matching<> matching_;
  CallCounts counts_;
  std::vector<Ranges> listed_;  // by rank
  std::vector<std::pair<Rank, Consistency::TrueSize>> trueSizes_;
};

// The checksum is blind to the order on a channel, which only a race of threads can upset, and to times.
bool mayHaveOmissions(const Job& job) {
  const auto hasForeigner = [](const Group& group) { return std::ranges::count(group, kForeignRank) != 0; };
  const auto mayBeShort = [](const std::string& function) { return function.starts_with("MPI_Isendrecv"); };
  return job.hasGaps() || job.locations.size() > job.processes.size() ||
         std::ranges::any_of(job.processes, &Process::endedEarly) ||
         std::ranges::any_of(job.groups, hasForeigner) || std::ranges::any_of(job.functions, mayBeShort) ||
         (job.clocks().size() > 1 && !std::ranges::all_of(job.clocks(), &ClockCorrection::keepsOrder));
}

}  // namespace

bool Consistency::complete() const { return std::ranges::none_of(problems, &Problem::incomplete); }

std::uint64_t Consistency::sizeOfReceive(Rank rank, OperationId operation, std::uint64_t recorded) const {
  const auto sizes = trueSizes.find(rank);
  if (sizes == trueSizes.end()) return recorded;
  const auto size = std::ranges::lower_bound(sizes->second, operation, {}, &TrueSize::operation);
  return size != sizes->second.end() && size->operation == operation ? size->bytes : recorded;
}

bool Consistency::listsAnyOf(Rank rank) const {
  return static_cast<std::size_t>(rank) < listed.size() && !listed[rank].empty();
}

bool Consistency::lists(Rank rank, OperationId operation) const {
  if (!listsAnyOf(rank)) return false;
  const auto range = std::ranges::lower_bound(listed[rank], operation, {}, &Range::last);
  return range != listed[rank].end() && range->first <= operation;
}

void Consistency::add(const std::vector<std::pair<Rank, OperationId>>& operations) {
  for (const auto& [rank, id] : operations) {
    listed.resize(std::max<std::size_t>(listed.size(), rank + 1));
    listed[rank].push_back({id, id});
  }
  leftOut += operations.size();
  for (Ranges& ranges : listed) sortAndJoin(ranges);
}

Consistency checkConsistency(const Job& job, Strictness strictness, std::size_t sliceCalls) {
  return fromWorkers(job, [&](support::WorkerGroup& workers) {
    return ConsistencyCheck(job, workers, strictness, sliceCalls).run();
  });
}

Omissions::Omissions(const Job& job)
    : job_(job),
      isChecked_(mayHaveOmissions(job)),
      found_(isChecked_ ? checkConsistency(job, Strictness::Unrecorded)
                        : Consistency{{}, job.problems, 0, std::vector<Ranges>(job.ranks())}) {}

std::vector<Rank> Omissions::verify(const MatchChecksum& ofAllRanks) {
  std::vector<Rank> faulty;
  if (std::exchange(isChecked_, true) || ofAllRanks.addsUp()) return faulty;
  found_ = checkConsistency(job_, Strictness::Unrecorded);
  for (Rank rank = 0; rank < job_.ranks(); ++rank) {
    if (found_.listsAnyOf(rank) || found_.trueSizes.contains(rank)) faulty.push_back(rank);
  }
  return faulty;
}

}  // namespace mpitap::trace
