#include "report/counter_views.h"
#include "report/sampled_views.h"

namespace mpitap::report {
namespace {

// Those without any time are left out.
Json activitiesJson(const ActivityTimes& of) {
  constexpr std::array<const char*, kActivities> kKeys{
      "running_s",      "no_core_s",         "page_faults_s",    "system_calls_s",    "io_s",
      "asleep_s",       "blocked_s",         "unseen_s",         "openmp_spinning_s", "openmp_asleep_s",
      "mpi_running_s",  "mpi_blocked_s",     "formatting_s",     "pickling_s",        "lock_spinning_s",
      "lock_blocked_s", "device_spinning_s", "device_blocked_s", "children_s"};
  Json json = Json::object();
  for (std::size_t index = 0; index < kActivities; ++index) {
    if (of.times[index] != 0) json[kKeys[index]] = seconds(of.times[index]);
  }
  return json;
}

}  // namespace

Json stackJson(const std::vector<trace::Frame>& frames) {
  Json json = Json::array();
  for (const trace::Frame& frame : frames) json.push_back(siteJson(frame));
  return json;
}

Json routineJson(const Results& report, const RoutineProfile& routine) {
  std::vector<double> byRank(report.scope.job.ranks());
  for (const auto& [rank, time] : routine.selfByRank) byRank[rank] = seconds(time);
  Json lines = Json::array();
  for (const RoutineProfile::Line& line : routine.lines)
    lines.push_back({{"file", line.frame.file}, {"line", line.frame.line}, {"self_s", seconds(line.self)}});
  Json json = withSpread({{"code", siteJson(routine.frame)},
                          {"self_s", seconds(routine.self.total)},
                          {"total_s", seconds(routine.total)},
                          {"gain_if_twice_as_fast_s",
                           routine.gainIfTwiceAsFast ? Json(seconds(*routine.gainIfTwiceAsFast)) : Json()},
                          {"self_s_by_rank", byRank},
                          {"states", activitiesJson(routine.selfByActivity)},
                          {"lines", std::move(lines)},
                          {"callers", stackJson(routine.callers)}},
                         routine.self, report.sampled.ranks.size());
  json.update(routineCountsJson(report, routine));
  return json;
}

Json branchJson(const Branch& branch) {
  return {{"depth", branch.depth}, {"name", routineWords(branch.frame)}, {"total_s", seconds(branch.time)}};
}

Json systemJson(const Results& report, const SystemProfile& rank) {
  Json threads = Json::array();
  for (const ThreadProfile& thread : rank.byThread) {
    threads.push_back({{"name", thread.name},
                       {"tid", thread.tid != 0 ? Json(thread.tid) : Json()},
                       {"main", thread.isMain},
                       {"states", activitiesJson(thread.times)}});
  }
  Json overTime = Json::array();
  for (const trace::Usage& usage : rank.overTime) {
    overTime.push_back({{"time_s", seconds(usage.time - report.scope.start)},
                        {"threads", usage.threads},
                        {"cores", usage.cores},
                        {"cpu_s", seconds(usage.cpu)},
                        {"memory_bytes", usage.memoryBytes}});
  }
  return {{"rank", rank.rank},
          {"threads", rank.threads},
          {"cpu_s", seconds(rank.all.onCore())},
          {"no_core_s", seconds(rank.all[Activity::NoCore])},
          {"blocked_s", seconds(rank.main.blocked())},
          {"page_faults", rank.pageFaults},
          {"peak_memory_bytes", rank.peakMemoryBytes},
          {"cores", rank.cores},
          {"io_s", seconds(rank.all[Activity::FileIo])},
          {"page_faults_s", seconds(rank.all[Activity::PageFaults])},
          {"openmp_idle_s", seconds(rank.all.inPool())},
          {"by_thread", std::move(threads)},
          {"over_time", std::move(overTime)}};
}

Json sampledFileJson(const Results& report, const SampledFile& file) {
  return withSpread({{"path", file.path.empty() ? Json() : Json(file.path)},
                     {"time_s", seconds(file.time.total)},
                     {"code", siteJson(file.frame)}},
                    file.time, report.sampled.ranks.size());
}

Json hybridJson(const Results& report) {
  if (!report.sampled.efficiency) return nullptr;
  const HybridEfficiency& of = *report.sampled.efficiency;
  return {{"parallel", of.parallel},
          {"load_balance", of.loadBalance},
          {"communication", of.communication},
          {"threads",
           {{"parallel", of.threadsParallel},
            {"load_balance", of.threadsLoadBalance},
            {"communication", of.threadsCommunication}}}};
}

}  // namespace mpitap::report
