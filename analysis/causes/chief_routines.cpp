#include "analysis/causes/chief_routines.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/sampled/call_tree.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostNamed = 3;

struct Compared {
  double ofCause = 0;
  double ofOthers = 0;
  double elsewhere = 0;
  // The variances of those, if the samples are independent.
  double varianceOfCause = 0;
  double varianceOfOthers = 0;
  double varianceElsewhere = 0;

  void add(const Compared& other) {
    ofCause += other.ofCause;
    ofOthers += other.ofOthers;
    elsewhere += other.elsewhere;
    varianceOfCause += other.varianceOfCause;
    varianceOfOthers += other.varianceOfOthers;
    varianceElsewhere += other.varianceElsewhere;
  }
  double excess() const { return ofCause - ofOthers; }
  bool exceedsChance() const {
    return excess() > kBeyondChance * std::sqrt(varianceOfCause + varianceOfOthers);
  }
  // The part of its time that is excess.
  double contrast() const { return share(excess(), ofCause + elsewhere); }
};

struct Suspect {
  Compared all;      // with all that it calls, wherever it is called
  Compared charged;  // the part for which it is named
  std::map<std::pair<std::string_view, int>, std::pair<double, const trace::Frame*>> lines;

  const trace::Frame& frame() const {
    return *std::ranges::max_element(lines, {}, [](const auto& line) {
              return line.second.first;
            })->second.second;
  }
};

class Comparison {
 public:
  Comparison(const Routines& routines, const std::vector<ComparedSample>& samples, double time,
             double othersTime)
      : routines_(routines), tree_(routines), excess_(time - othersTime) {
    Compared sampled;
    for (const ComparedSample& sample : samples) sampled.add({sample.ofCause, sample.ofOthers});
    for (const ComparedSample& sample : samples) {
      const double ofCause = sample.ofCause * share(time, sampled.ofCause);
      // Ranks without samples are taken to have done less of the same.
      const double ofOthers = sampled.ofOthers > 0 ? sample.ofOthers * othersTime / sampled.ofOthers
                                                   : ofCause * share(othersTime, time);
      add(sample.stack,
          {ofCause, ofOthers, sample.elsewhere, ofCause * ofCause / sample.looks,
           ofOthers * ofOthers / sample.looks, sample.elsewhere * sample.elsewhere / sample.looks});
    }
    sumUp();
  }

  std::vector<ChiefRoutine> chiefs() {
    charge();
    std::vector<const Suspect*> named;
    for (const auto& [routine, suspect] : suspects_) {
      if (suspect.charged.exceedsChance() && suspect.charged.excess() >= kLeastOfCause * excess_)
        named.push_back(&suspect);
    }
    std::ranges::sort(named, std::greater(), [](const Suspect* one) {
      return std::pair(one->charged.excess(), trace::Frame::fields(one->frame()));
    });
    named.resize(std::min(named.size(), kMostNamed));
    std::vector<ChiefRoutine> chiefs;
    double covered = 0;
    for (const Suspect* const suspect : named)
      covered += chiefs.emplace_back(chiefOf(*suspect, suspect->charged)).share;
    if (const std::optional<CallTree::NodeId> caller = commonCaller(); covered < kPartOfWorst && caller)
      return {chiefOf(suspects_[tree_[*caller].routine], inclusive_[*caller])};
    // Only chance makes the parts more than the whole.
    for (ChiefRoutine& chief : chiefs) chief.share /= std::max(covered, 1.0);
    return chiefs;
  }

 private:
  void add(StackId stack, const Compared& sample) {
    const CallTree::NodeId node = tree_.nodeOf(stack);
    own_.resize(tree_.size());
    own_[node].add(sample);
    if (sample.ofCause == 0) return;
    const auto [entry, isNew] = placeOfStack_.try_emplace(stack, byStack_.size());
    if (isNew) byStack_.emplace_back(stack, 0);
    byStack_[entry->second].second += sample.ofCause;
  }

  void sumUp() {
    own_.resize(tree_.size());
    inclusive_ = own_;
    for (CallTree::NodeId node = tree_.size(); --node > CallTree::kRoot;) {
      inclusive_[tree_[node].caller].add(inclusive_[node]);
      if (!tree_.isRecursive(node)) suspects_[tree_[node].routine].all.add(inclusive_[node]);
    }
    for (const auto& [innermost, time] : byStack_) {
      for (StackId stack = innermost; stack != trace::kNoStack; stack = routines_.callerOf(stack)) {
        if (stack != innermost && !routines_.isRoutine(stack)) continue;
        const trace::Frame& frame = routines_.frameOf(stack);
        auto& [sum, kept] = suspects_[routines_.routineOf(stack)].lines[{frame.file, frame.line}];
        if (kept == nullptr || frame.address < kept->address) kept = &frame;
        sum += time;
      }
    }
  }

  // A helper that many routines call has its excess under one of them, and even work under the rest. That
  // caller is then the one to name.
  bool isHelper(CallTree::NodeId node) const {
    const Compared& here = inclusive_[node];
    const Compared& all = suspects_.at(tree_[node].routine).all;
    const double rest = all.ofCause + all.elsewhere - here.ofCause - here.elsewhere;
    const double chance = std::sqrt(std::max(
        all.varianceOfCause + all.varianceElsewhere - here.varianceOfCause - here.varianceElsewhere, 0.0));
    return rest > std::max(kBeyondChance * chance, kLeastElsewhere * here.ofCause) &&
           2 * share(all.excess() - here.excess(), rest) < here.contrast();
  }

  void charge() {
    for (CallTree::NodeId node = CallTree::kRoot + 1; node < tree_.size(); ++node) {
      CallTree::NodeId named = node;
      while (tree_[named].caller != CallTree::kRoot && isHelper(named)) named = tree_[named].caller;
      suspects_[tree_[named].routine].charged.add(own_[node]);
    }
  }

  // The innermost routine that has nearly all of the excess below it.
  std::optional<CallTree::NodeId> commonCaller() const {
    std::optional<CallTree::NodeId> innermost;
    for (CallTree::NodeId node = CallTree::kRoot + 1; node < tree_.size(); ++node) {
      if (tree_[node].caller == innermost.value_or(CallTree::kRoot) && inclusive_[node].exceedsChance() &&
          inclusive_[node].excess() >= kNearlyAll * excess_)
        innermost = node;
    }
    return innermost;
  }

  ChiefRoutine chiefOf(const Suspect& suspect, const Compared& charged) const {
    return {suspect.frame(), std::llround(suspect.all.ofCause), std::llround(suspect.all.ofOthers),
            std::min(share(charged.excess(), excess_), 1.0)};
  }

  const Routines& routines_;
  CallTree tree_;
  double excess_;
  std::vector<Compared> own_;  // by node, as the next
  std::vector<Compared> inclusive_;
  std::vector<std::pair<StackId, double>>
      byStack_;  // in the samples' order, which does not depend on the ids
  absl::flat_hash_map<StackId, std::size_t> placeOfStack_;
  std::map<RoutineId, Suspect> suspects_;
};

}  // namespace

std::vector<ChiefRoutine> findChiefRoutines(const Routines& routines,
                                            const std::vector<ComparedSample>& samples, double time,
                                            double othersTime) {
  if (time <= othersTime) return {};
  return Comparison(routines, samples, time, othersTime).chiefs();
}

}  // namespace mpitap::analysis
