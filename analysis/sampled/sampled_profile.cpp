#include "analysis/sampled/sampled_profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/sampled/rank_tally.h"
#include "analysis/sampled/top_down.h"
#include "analysis/thresholds.h"
#include "support/outside_job/mail.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostRoutines = 500;  // by their own time, and as many again by their total
constexpr std::size_t kMostLines = 5;

struct RoutineOfRank {
  RoutineId routine;
  Rank rank;
  Time self;
};

// One worker's sums.
struct SampledPart {
  std::vector<SystemProfile> ranks;
  std::vector<RankTally::StackTime> stacks;
  std::vector<RoutineOfRank> routines;
  std::vector<std::pair<Rank, RankTally::FileTime>> files;
  std::vector<LastSeen> lastSeen;
  std::vector<std::pair<RoutineId, Counts>> counts;
  static auto fields(auto& p) {
    return std::tie(p.ranks, p.stacks, p.routines, p.files, p.lastSeen, p.counts);
  }
};

SampledPart sumRanks(const Scope& scope, const trace::SampledCode& code, const Routines& routines,
                     const VisitsByRank& ranks, Span run) {
  SampledPart part;
  absl::flat_hash_map<std::pair<StackId, Activity>, Time> stacks;
  std::map<RoutineId, Counts> counts;
  for (const auto& [rank, visits] : ranks) {
    if (!scope.includes(rank) || code.periods[rank] == 0) continue;
    RankTally tally = tallyRank(scope, code, routines, rank, run, visits);
    absl::flat_hash_map<RoutineId, Time> own;
    for (const auto& [stack, activity, time] : tally.stacks) {
      stacks[{stack, activity}] += time;
      own[routines.routineOf(stack)] += time;
    }
    for (const auto& [routine, time] : own) part.routines.push_back({routine, rank, time});
    for (const auto& [routine, ofRank] : tally.counts) counts[routine].add(ofRank);
    for (RankTally::FileTime& file : tally.files) part.files.emplace_back(rank, std::move(file));
    std::ranges::move(tally.lastSeen, std::back_inserter(part.lastSeen));
    part.ranks.push_back(std::move(tally.system));
  }
  for (const auto& [key, time] : stacks) part.stacks.push_back({key.first, key.second, time});
  part.counts.assign(counts.begin(), counts.end());
  return part;
}

auto placeKey(const trace::Frame& frame) {
  return std::tie(frame.symbol, frame.module, frame.entry, frame.file, frame.line);
}

// Ids depend on how the ranks were shared out, so names break every tie.
class RoutineSummer {
 public:
  explicit RoutineSummer(const Routines& routines) : routines_(routines) {}

  void add(const RankTally::StackTime& entry) {
    Sums& own = sums_[routines_.routineOf(entry.stack)];
    own.profile.selfByActivity[entry.activity] += entry.time;
    lineOf(own, entry.stack).self += entry.time;
    ++serial_;
    for (StackId stack = entry.stack; stack != trace::kNoStack; stack = routines_.callerOf(stack)) {
      if (stack != entry.stack && !routines_.isRoutine(stack)) continue;
      Sums& sums = sums_[routines_.routineOf(stack)];
      if (std::exchange(sums.serial, serial_) == serial_) continue;  // it is recursive
      sums.profile.total += entry.time;
      lineOf(sums, stack).total += entry.time;
      sums.byCaller[routines_.callerOf(stack)] += entry.time;
    }
  }

  void add(const RoutineOfRank& entry) {
    RoutineProfile& profile = sums_[entry.routine].profile;
    profile.self.addRank(entry.rank, entry.self);
    profile.selfByRank.emplace_back(entry.rank, entry.self);
  }

  void add(RoutineId routine, const Counts& counts) {
    if (const auto sums = sums_.find(routine); sums != sums_.end()) sums->second.profile.counts.add(counts);
  }

  std::vector<RoutineProfile> take() {
    std::vector<RoutineProfile> all;
    for (auto& [id, sums] : sums_) all.push_back(finish(sums));
    const auto sortFrom = [&](std::size_t first, const auto& weight) {
      std::sort(all.begin() + std::min(first, all.size()), all.end(), [&](const auto& a, const auto& b) {
        return std::tuple(weight(b), placeKey(a.frame)) < std::tuple(weight(a), placeKey(b.frame));
      });
    };
    const auto bySelf = [](const RoutineProfile& routine) {
      return std::pair(routine.self.total, routine.total);
    };
    sortFrom(0, bySelf);
    sortFrom(kMostRoutines, [](const RoutineProfile& routine) { return routine.total; });
    all.resize(std::min(all.size(), 2 * kMostRoutines));
    sortFrom(0, bySelf);
    return all;
  }

 private:
  struct Line {
    const trace::Frame* frame = nullptr;
    Time self = 0;
    Time total = 0;
  };
  struct Sums {
    RoutineProfile profile;
    std::map<std::pair<std::string_view, int>, Line> lines;
    absl::flat_hash_map<StackId, Time> byCaller;
    std::uint64_t serial = 0;
  };

  Line& lineOf(Sums& sums, StackId stack) const {
    const trace::Frame& frame = routines_.frameOf(stack);
    Line& line = sums.lines[{frame.file, frame.line}];
    if (line.frame == nullptr || frame.address < line.frame->address) line.frame = &frame;
    return line;
  }

  RoutineProfile finish(Sums& sums) const {
    RoutineProfile profile = std::move(sums.profile);
    std::ranges::sort(profile.selfByRank);
    std::vector<Line> lines;
    for (const auto& [place, line] : sums.lines) lines.push_back(line);
    std::ranges::stable_sort(lines, std::greater(),
                             [](const Line& line) { return std::pair(line.self, line.total); });
    profile.frame = *lines.front().frame;
    for (const Line& line : lines) {
      if (line.self > 0 && line.frame->line > 0 && profile.lines.size() < kMostLines)
        profile.lines.push_back({*line.frame, line.self});
    }
    const Time most =
        std::ranges::max_element(sums.byCaller, {}, [](const auto& entry) { return entry.second; })->second;
    bool found = false;
    for (const auto& [caller, time] : sums.byCaller) {
      if (time != most) continue;
      std::vector<trace::Frame> callers = routines_.routinesIn(caller);
      const auto key = [](const trace::Frame& frame) { return trace::Frame::fields(frame); };
      if (!std::exchange(found, true) ||
          std::ranges::lexicographical_compare(callers, profile.callers, {}, key, key))
        profile.callers = std::move(callers);
    }
    return profile;
  }

  const Routines& routines_;
  std::map<RoutineId, Sums> sums_;
  std::uint64_t serial_ = 0;
};

std::vector<SampledFile> sumFiles(const Routines& routines, const std::vector<SampledPart>& parts) {
  std::map<std::string, std::map<Rank, Time>> times;
  std::map<std::string, std::pair<Time, trace::Frame>> costliest;
  for (const SampledPart& part : parts) {
    for (const auto& [rank, file] : part.files) {
      times[file.path][rank] += file.time;
      auto& [most, frame] = costliest[file.path];
      if (file.stack == trace::kNoStack) continue;
      const trace::Frame& own = routines.frameOf(file.stack);
      if (std::tuple(file.time, trace::Frame::fields(own)) > std::tuple(most, trace::Frame::fields(frame)))
        std::tie(most, frame) = std::tie(file.time, own);
    }
  }
  std::vector<SampledFile> files;
  for (const auto& [path, byRank] : times) {
    files.push_back({path, {}, costliest[path].second});
    for (const auto& [rank, time] : byRank) files.back().time.addRank(rank, time);
  }
  std::ranges::stable_sort(files, std::greater(), [](const SampledFile& file) { return file.time.total; });
  return files;
}

}  // namespace

const SystemProfile* SampledProfile::systemOf(Rank rank) const {
  const auto found = std::ranges::lower_bound(ranks, rank, {}, &SystemProfile::rank);
  return found != ranks.end() && found->rank == rank ? &*found : nullptr;
}

SampledProfile profileSamples(const Scope& scope, const trace::SampledCode& code, const Routines& routines,
                              support::WorkerGroup& workers, const VisitsByRank& ranks, Span run) {
  SampledProfile profile{*std::ranges::max_element(code.periods)};
  if (profile.period == 0) return profile;
  std::vector<SampledPart> parts = support::gather(workers, sumRanks(scope, code, routines, ranks, run));
  RoutineSummer summer(routines);
  TopDown tree(routines);
  for (SampledPart& part : parts) {
    for (const RankTally::StackTime& entry : part.stacks) {
      summer.add(entry);
      tree.add(entry.stack, entry.time);
      profile.total += entry.time;
      if (!routines.isWhole(entry.stack)) profile.withoutCallers += entry.time;
    }
    for (const RoutineOfRank& entry : part.routines) summer.add(entry);
    for (const auto& [routine, counts] : part.counts) summer.add(routine, counts);
    std::ranges::move(part.ranks, std::back_inserter(profile.ranks));
    std::ranges::move(part.lastSeen, std::back_inserter(profile.lastSeen));
  }
  std::ranges::sort(profile.ranks, {}, &SystemProfile::rank);
  std::ranges::sort(profile.lastSeen, {}, &LastSeen::rank);
  for (const SystemProfile& rank : profile.ranks)
    profile.total += rank.main.sum(Activity::MpiRunning, Activity::MpiBlocked);
  profile.routines = summer.take();
  profile.tree = tree.branches(std::llround(kLeastGain * profile.total));
  profile.files = sumFiles(routines, parts);
  return profile;
}

}  // namespace mpitap::analysis
