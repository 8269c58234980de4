#include "analysis/predictions.h"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "analysis/causes/diagnose.h"
#include "analysis/retime/what_if.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostRoutinesTimed = 10;

// Scenarios, each with what is to be done with its elapsed time.
class Questions {
 public:
  void ask(Scenario scenario, std::function<void(Time)> take) {
    scenarios_.push_back(std::move(scenario));
    takers_.push_back(std::move(take));
  }

  // Returns when each rank ends in the first scenario, whose marks go to the tally.
  std::vector<Retimed::End> answer(const JobModel& model, PhaseTally& phases) {
    Retimed retimed = retime(model, scenarios_, [&](const RetimedMark& mark) { phases.add(mark); });
    for (std::size_t index = 0; index < takers_.size(); ++index) takers_[index](retimed.elapsed[index]);
    return std::move(retimed.endsInFirst);
  }

 private:
  std::vector<Scenario> scenarios_;
  std::vector<std::function<void(Time)>> takers_;
};

void askWhatIf(Results& results, const JobModel& model, const Time& unchanged, Questions& questions) {
  if (results.scope.options.whatIf.empty()) return;
  switch (results.diagnosis.unknown.value_or(Undiagnosed::NoTime)) {
    case Undiagnosed::SomeRanks: throw std::invalid_argument("--what-if needs all of the job's ranks");
    case Undiagnosed::Unfinished:
      if (results.hang.reachedByAll > results.run.begin) return;  // the part before then has the answer
      throw std::invalid_argument("--what-if needs a part of the run that all ranks got through");
    case Undiagnosed::Unrecorded:
      throw std::invalid_argument(
          "--what-if needs more of the run recorded call by call; choose such a part with --from and "
          "--until");
    case Undiagnosed::OtherThreads:
      throw std::invalid_argument(
          "--what-if follows one thread of each rank, and here others wait more in MPI");
    default: break;
  }
  questions.ask(scenarioOf(model, results.scope.options.whatIf), [&](Time elapsed) {
    results.whatIf = std::max<Time>(results.elapsed() - unchanged + elapsed, 0);
  });
}

void askOfRoutines(Results& results, const JobModel& model, const Time& unchanged, Questions& questions) {
  constexpr double kLeastShown = 0.005;  // of the elapsed time
  std::vector<RoutineProfile>& routines = results.sampled.routines;
  for (RoutineProfile& routine : std::span(routines).first(std::min(routines.size(), kMostRoutinesTimed))) {
    const auto isIn = [&, name = routineNameOf(routine.frame)](const trace::Frame& frame) {
      return frame.symbol == routine.frame.symbol && routineNameOf(frame) == name;
    };
    const auto askOfCut = [&](double cut, Time& gain) {
      Scenario scenario = withFramesScaled(model, std::array{ScaledFrames{isIn, 1 - cut}});
      if (mostGainOf(model, scenario) >= kLeastShown * results.elapsed())
        questions.ask(std::move(scenario),
                      [&](Time elapsed) { gain = std::max<Time>(unchanged - elapsed, 0); });
    };
    askOfCut(0.5, routine.gainIfTwiceAsFast.emplace(0));
    if (!results.scope.options.forPage || routine.self.total < kLeastGain * results.sampled.total) continue;
    for (const double cut : {0.25, 0.5, 0.75, 1.0}) askOfCut(cut, routine.gainsByCut[cut]);
  }
}

Efficiency efficiencyOfRun(const Results& results, const Graph& graph,
                           const std::vector<Retimed::End>& idealEnds) {
  Time ideal = 0;
  for (Rank rank = 0; rank < std::ssize(idealEnds); ++rank)
    ideal = std::max(ideal, idealEnds[rank].time - results.profile.ranks[rank].counted);
  // A graph of windows only estimates the computing, so the exact sum corrects that part of the result. One
  // rank's would not do: where the work moves, the windows' error for one is made up by another.
  if (graph.isSampled()) {
    double exact = 0;
    double estimated = 0;
    for (const RankProfile& rank : results.profile.ranks) exact += static_cast<double>(rank.between);
    for (const Retimed::End& end : idealEnds) estimated += static_cast<double>(end.computed);
    ideal += std::llround(share(exact - estimated, estimated) *
                          std::ranges::max(idealEnds, {}, &Retimed::End::computed).computed);
  }
  std::vector<Time> computing;
  for (const RankBreakdown& rank : results.ranks) computing.push_back(rank.parts.computing);
  return efficiencyOf(computing, ideal, results.elapsed());
}

}  // namespace

void addPredictions(Results& results, const Graph& graph, const TransferTimes& transfers,
                    const Workload& workload) {
  const Network network(transfers);
  JobModel model{
      results, graph, workload, network, messageBytesBySite(results), nullptr, findSpareBarrier(results)};
  results.diagnosis.unknown = obstacleOf(results);
  const bool diagnoses = !results.diagnosis.unknown;
  std::vector<Candidate> candidates = diagnoses ? findCandidates(model) : std::vector<Candidate>();
  std::optional<Balance> balance;
  if (std::ranges::count(candidates, CauseKind::Imbalance, &Candidate::kind) > 0)
    model.balance = &balance.emplace(results, workload, graph);

  Questions questions;
  questions.ask(Scenario::idealNetwork(), [](Time) {});
  // Pieces of a run, as a phase's visits or the graph's windows, need not take exactly as long by themselves.
  Time unchanged = results.elapsed();
  if (results.inPhase || graph.isSampled()) questions.ask({}, [&](Time elapsed) { unchanged = elapsed; });
  Diagnoser diagnoser(model, std::move(candidates));
  std::vector<Time> gains;
  for (Scenario& scenario : diagnoser.firstScenarios())
    questions.ask(std::move(scenario), [&](Time elapsed) { gains.push_back(unchanged - elapsed); });
  askWhatIf(results, model, unchanged, questions);
  if (diagnoses) askOfRoutines(results, model, unchanged, questions);

  PhaseTally phases(results.scope);
  results.efficiency = efficiencyOfRun(results, graph, questions.answer(model, phases));
  results.phases = phases.takePhases();
  results.diagnosis.elapsed = results.elapsed();
  results.diagnosis.inGaps = results.inPhase ? 0 : results.scope.gaps.overlap(results.run);
  results.diagnosis.shareInMpi = share(results.mean.waiting + results.mean.transfer, results.elapsed());
  results.diagnosis.loadBalance = results.efficiency.loadBalance;
  if (diagnoses) results.diagnosis = diagnoser.diagnose(gains, unchanged);
}

}  // namespace mpitap::analysis
