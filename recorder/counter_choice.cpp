#include "recorder/counter_choice.h"

#include <algorithm>

#include "recorder/output/output.h"
#include "recorder/state.h"
#include "support/in_job/spare_stack.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {

const std::vector<std::string>& workingCounters(std::unique_ptr<collectors::CounterSet>* started) {
  static const std::vector<std::string>& working = *[&] {
    std::vector<std::string> complaints;
    auto counters = std::make_unique<collectors::CounterSet>(state().settings().counters, complaints);
    if (!collectors::whyNoCounters().empty())
      complaints.push_back("counters are left out: " + collectors::whyNoCounters());
    if (std::string warning = collectors::warningAboutKindsOfCore(counters->names()); !warning.empty())
      complaints.push_back(std::move(warning));
    for (std::size_t i = 0; i < complaints.size(); ++i)
      output().remark("counter-" + std::to_string(i), complaints[i]);
    auto* const names = new std::vector(counters->names());
    if (started != nullptr) *started = std::move(counters);
    return names;
  }();
  return working;
}

collectors::SampledCounters countersForSamples() {
  const Settings& settings = state().settings();
  if (settings.counters.empty()) return {};
  if (settings.sampleRate == 0) {
    if (settings.countersOnlyAtSamples)
      output().remark("sampled-counters", "counters are left out: --counters-at samples needs samples");
    return {};
  }
  collectors::SampledCounters chosen;
  support::withEnoughStack([&] { chosen = collectors::chooseForSamples(workingCounters()); });
  std::vector<std::string> lacking = workingCounters();
  std::erase_if(lacking, [&](const std::string& name) {
    return std::ranges::count(chosen.ofThread, name) + std::ranges::count(chosen.ofProgram, name) > 0;
  });
  if (!lacking.empty()) {
    output().remark("sampled-counters",
                    "routines get no counts of " + support::joined(lacking, ", ") +
                        (settings.countersOnlyAtSamples
                             ? ": only --counters-at calls can read those"
                             : ": the processor has too few counters to read those at samples too, or they "
                               "count for the whole machine; try --counters-at samples"));
  }
  return chosen;
}

std::string wordsForStopped(const std::vector<std::string>& counters) {
  return "counting of " + support::joined(counters, ", ") +
         " stopped early, so the counts are too low: something else took the counters, or the thread ran on "
         "a kind of core that lacks them";
}

std::string wordsForFallen(const std::string& counter) {
  return "counter " + counter + " is left out: it has decreased, so it is a reading and no count";
}

}  // namespace mpitap::recorder
