#include "report/database/routine_counters.h"

namespace mpitap::report {

void addRoutineCounters(const analysis::Results& report, SqliteFile& file) {
  const std::vector<std::string>& counters = report.code.counters;
  const std::vector<analysis::Ratio> ratios = analysis::ratiosAmong(counters);
  auto& rows = file.inserterOf("routine_counters");
  for (const analysis::RoutineProfile& routine : report.sampled.routines) {
    const trace::Frame& frame = routine.frame;
    const auto add = [&](const std::string& name, const auto& value, bool tooLow) {
      if (!value) return;
      rows(frame.symbol, frame.file, frame.line > 0 ? std::optional<std::int64_t>(frame.line) : std::nullopt,
           frame.module, name, *value, routine.counts.isMixed(), tooLow);
    };
    for (std::size_t counter = 0; counter < counters.size(); ++counter)
      add(counters[counter], routine.counts.of(counter), !routine.counts.isWhole(counter));
    for (const analysis::Ratio& ratio : ratios) add(ratio.name, routine.counts.of(ratio), false);
  }
}

}  // namespace mpitap::report
