#include "analysis/steps/step_finder.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "support/outside_job/mail.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostKept = 1 << 13;
constexpr std::size_t kLongestPattern = 64;

// A cycle with something that most lack.
struct RareCycle {
  Cycle cycle;
  std::uint64_t number;
};

// What one reading of the cycles tells.
struct Survey {
  void add(const Cycle& cycle, const Gaps& gaps) {
    if (first.size() < kMostKept) first.push_back(cycle.signature & kFrequentCalls);
    if ((cycle.signature & ~kFrequentCalls) != 0 && rare.size() < kMostKept) {
      rare.push_back({cycle, all.count()});
      cyclesWithRare = all.count() + 1;
    }
    withShortPasses += cycle.shortPasses > 0 ? 1 : 0;
    shortPasses += cycle.shortPasses;
    all.add(cycle.begin, gaps);
  }

  StepTally all;
  std::vector<Signature> first;
  std::vector<RareCycle> rare;
  std::uint64_t cyclesWithRare = 0;  // up to the last of those
  std::uint64_t withShortPasses = 0;
  std::uint64_t shortPasses = 0;
};

double shareRepeatingAfter(std::span<const Signature> signatures, std::size_t period) {
  std::size_t same = 0;
  for (std::size_t index = period; index < signatures.size(); ++index)
    same += signatures[index] == signatures[index - period] ? 1 : 0;
  return share(same, signatures.size() - std::min(period, signatures.size()));
}

// The shortest after which they repeat nearly as well as after any up to `longest`; 0 if they do not repeat.
std::size_t periodOf(std::span<const Signature> signatures, std::size_t longest, double least) {
  std::vector<double> shares{0};
  for (std::size_t period = 1; period <= std::min(longest, signatures.size() / kLeastSteps); ++period)
    shares.push_back(shareRepeatingAfter(signatures, period));
  const double best = std::ranges::max(shares);
  if (best < least) return 0;
  return std::ranges::find_if(shares, [&](double same) { return same >= kMostAlike * best; }) -
         shares.begin();
}

template <class Value>
std::pair<Value, std::size_t> commonestOf(const std::vector<Value>& values) {
  std::map<Value, std::size_t> counts;
  for (const Value& value : values) ++counts[value];
  return *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
}

// Picks one cycle of each repetition of a pattern of rare ones.
struct Anchor {
  bool take(Signature rare) {
    if (++since < period || rare != signature) return false;
    since = 0;
    return true;
  }

  Signature signature;
  std::size_t period;
  std::size_t since = period;
};

class LoopFinder {
 public:
  LoopFinder(const Scope& scope, Span run, const Marker& marker)
      : scope_(scope), run_(run), marker_(marker), onlyLong_(marker.usualPass >= kLeastWorkOfStep) {}

  std::optional<Steps> find() {
    read();
    // Short passes that are not in every cycle are steps of their own, unless they only begin or end the
    // loop.
    const auto cycles = static_cast<double>(survey_.all.count());
    if (survey_.shortPasses > 2 && survey_.withShortPasses < kMostCycles * cycles) {
      onlyLong_ = false;
      read();
    }
    if (survey_.all.count() < kLeastSteps) return std::nullopt;
    const double inLongPasses = extraWork(kLongPass);
    dropLongPassesOfChance();
    // A loop that only issues calls is no step if something else may hold the work.
    if (marker_.usualPass < kLeastWorkOfStep && leastLongWork_ == kForever &&
        inLongPasses > kLeastWorkBesideLoop * run_.length())
      return std::nullopt;
    const bool branches = marker_.usualPass >= kLeastWorkOfStep && rareCallsReplaceOthers();
    if (!branches && hasRareCyclesThroughout()) return loopAroundRareCycles();
    return !branches && mayHaveOuterLoop() ? std::nullopt : loopOfCycles();
  }

 private:
  void forEach(const auto& visit) const {
    forEachCycle(scope_, run_, marker_, onlyLong_,
                 [&](std::span<const Cycle> cycles) { std::ranges::for_each(cycles, visit); });
  }

  void read() {
    survey_ = {};
    forEach([this](const Cycle& cycle) { survey_.add(cycle, scope_.gaps); });
  }

  double extraWork(Signature of) const {
    double work = 0;
    for (const RareCycle& rare : survey_.rare)
      work += (rareOf(rare.cycle) & of) != 0 ? rare.cycle.extraWork : 0;
    return work * share(survey_.all.count(), survey_.cyclesWithRare);
  }

  bool isNotable(double work) const { return work > marker_.leastNotableWork; }

  Signature rareOf(const Cycle& cycle) const {
    return cycle.signature & ~kFrequentCalls &
           (cycle.extraWork < leastLongWork_ ? ~kLongPass : ~Signature{0});
  }

  // A pass is also long if its thread lost its core, or if a library does its work in batches.
  void dropLongPassesOfChance() {
    std::vector<Time> works;
    for (const RareCycle& rare : survey_.rare) {
      if ((rare.cycle.signature & kLongPass) != 0) works.push_back(rare.cycle.extraWork);
    }
    std::ranges::sort(works);
    const Time all = std::accumulate(works.begin(), works.end(), Time{0});
    Time reached = 0;
    for (auto work = works.begin(); 2 * reached < all; reached += *work++)
      leastLongWork_ = *work / kTimesShorterThanStep;
    if (!isNotable(extraWork(kLongPass))) leastLongWork_ = kForever;
    std::erase_if(survey_.rare, [&](const RareCycle& rare) { return rareOf(rare.cycle) == 0; });
  }

  bool hasRareCyclesThroughout() const {
    const std::vector<RareCycle>& rare = survey_.rare;
    if (rare.size() < kLeastSteps) return false;
    // The set-up and the end have rare calls too, so the first and the last cycle tell nothing.
    const std::uint64_t spread = rare[rare.size() * 3 / 4].number - rare[rare.size() / 4].number;
    return spread >= kLeastSpread * survey_.cyclesWithRare &&
           2 * survey_.cyclesWithRare >= std::min(survey_.all.count(), kMostKept);
  }

  // An outer loop with too few passes to be found shows in calls that come again between the cycles. It may
  // be the steps if it has work, or if the cycles have none.
  bool mayHaveOuterLoop() const {
    std::map<Signature, std::pair<int, double>> byCalls;
    for (const auto& [cycle, number] : survey_.rare) {
      const Signature calls = rareOf(cycle) & ~kLongPass;
      if (calls == 0 || number == 0 || number + 1 == survey_.all.count()) continue;
      ++byCalls[calls].first;
      byCalls[calls].second += static_cast<double>(cycle.extraWork);
    }
    return std::ranges::any_of(byCalls, [&](const auto& rare) {
      return rare.second.first > 1 && (isNotable(rare.second.second) || marker_.usualPass < kLeastWorkOfStep);
    });
  }

  // A branch of the loop's body does that, as where some steps rebuild what the others only update.
  bool rareCallsReplaceOthers() const {
    const Signature usual = commonestOf(survey_.first).first;
    const auto replacing = std::ranges::count_if(
        survey_.rare, [&](const RareCycle& rare) { return (usual & ~rare.cycle.signature) != 0; });
    return 2 * replacing > std::ssize(survey_.rare);
  }

  // A few cycles that differ and come in turn are the stages of one step.
  std::optional<Steps> loopOfCycles() {
    const std::size_t stages = periodOf(survey_.first, kLeastSteps - 1, kLeastRepeating);
    if (stages == 0) return std::nullopt;
    if (stages == 1) return survey_.all.finish();
    StepTally steps;
    std::uint64_t number = 0;
    forEach([&](const Cycle& cycle) {
      if (number++ % stages == 0) steps.add(cycle.begin, scope_.gaps);
    });
    return steps.finish();
  }

  // The numbers of the cycles that it picks.
  std::vector<std::uint64_t> pickedBy(Anchor anchor) const {
    std::vector<std::uint64_t> numbers;
    for (const RareCycle& rare : survey_.rare) {
      if (anchor.take(rareOf(rare.cycle))) numbers.push_back(rare.number);
    }
    return numbers;
  }

  // Some of the pattern may also come in the set-up, or lack in the first step. So the median count decides.
  Anchor chooseAnchor(std::span<const Signature> signatures, std::size_t period) const {
    std::vector<std::pair<std::size_t, Signature>> counts;
    for (const Signature signature : signatures.subspan(signatures.size() / 2, period))
      counts.emplace_back(pickedBy({signature, period}).size(), signature);
    std::ranges::sort(counts);
    return {counts[counts.size() / 2].second, period};
  }

  // Rare calls are either a loop around the cycles, or something that each so many steps do besides. A solver
  // takes as many iterations as it needs, but a fixed number of stages looks like output at a fixed interval.
  std::optional<Steps> loopAroundRareCycles() {
    std::vector<Signature> signatures;
    for (const RareCycle& rare : survey_.rare) signatures.push_back(rareOf(rare.cycle));
    signatures.pop_back();  // it may be the job's end
    const std::size_t period = periodOf(signatures, kLongestPattern, kMostAlike);
    if (period == 0) return std::nullopt;
    Anchor anchor = chooseAnchor(signatures, period);
    const std::vector<std::uint64_t> picked = pickedBy(anchor);
    std::vector<std::uint64_t> intervals;
    for (std::size_t index = 1; index < picked.size(); ++index)
      intervals.push_back(picked[index] - picked[index - 1]);
    if (intervals.size() + 1 < kLeastSteps) return mayHaveOuterLoop() ? std::nullopt : loopOfCycles();
    const bool fixed = commonestOf(intervals).second >= kMostCycles * intervals.size();
    // Where the cycles do real work, either they or their rounds may be the steps.
    if (fixed && marker_.usualPass >= kLeastWorkOfStep) return std::nullopt;
    // Among cycles without work, an interrupt makes a long pass too, and after any number of them.
    if (!fixed && anchor.signature == kLongPass && marker_.usualPass < kLeastWorkOfStep) return std::nullopt;
    StepTally steps;
    forEach([&](const Cycle& cycle) {
      if (rareOf(cycle) != 0 && anchor.take(rareOf(cycle))) steps.add(cycle.begin, scope_.gaps);
    });
    return steps.finish();
  }

  const Scope& scope_;
  Span run_;
  const Marker& marker_;
  bool onlyLong_;
  Time leastLongWork_ = 0;
  Survey survey_;
};

// A change that lies in a gap shows only in the first step after it.
void moveChangePastGap(const Gaps& gaps, Steps& steps) {
  if (!steps.change) return;
  const Time next = steps.starts[steps.change->step / steps.stride + 1];
  if (gaps.overlap({steps.change->time, next}) == 0) return;
  steps.change->step += steps.stride;
  steps.change->time = next;
}

}  // namespace

std::optional<Steps> findSteps(const Scope& scope, trace::Slices& slices, Span run, Marker marker) {
  support::broadcast(slices.group, marker);
  if (marker.rank == kNoRank) return std::nullopt;
  Steps own;
  if (slices.workerOf(marker.rank) == slices.group.index())
    own = LoopFinder(scope, run, marker).find().value_or(Steps{});
  moveChangePastGap(scope.gaps, own);
  std::tie(own.rank, own.site) = std::pair(marker.rank, marker.site);
  for (Steps& steps : support::gather(slices.group, std::move(own))) {
    if (!steps.starts.empty()) return std::move(steps);
  }
  return std::nullopt;
}

}  // namespace mpitap::analysis
