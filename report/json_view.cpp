#include <absl/strings/str_replace.h>

#include "analysis/profile/ratios.h"
#include "analysis/waits/wait_groups.h"
#include "report/cause_words.h"
#include "report/counter_views.h"
#include "report/error_words.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/launch_words.h"
#include "report/opening.h"
#include "report/sampled_views.h"
#include "report/views.h"

namespace mpitap::report {
namespace {

Json rankJson(Rank rank) { return rank == kNoRank ? Json() : Json(rank); }
Json functionJson(const CallSite& site) { return site.function.empty() ? Json() : Json(site.function); }
Json callJson(const CallSite& site) {
  return {{"function", functionJson(site)}, {"site", siteJson(site.frame)}};
}

Json partsJson(const TimeBreakdown& parts) {
  return {{"computing_s", seconds(parts.computing)},
          {"waiting_s", seconds(parts.waiting)},
          {"transfer_s", seconds(parts.transfer)},
          {"unknown_s", seconds(parts.unknown)}};
}

Json unfinishedJson(const Results& report, const Unfinished& thread) {
  constexpr std::array kStates{"in_call", "polling", "outside_mpi", "exited"};
  Json json{{"rank", thread.rank}};
  json.update(callJson(report[thread.inMpi() ? thread.site : kNoSite]));
  json.update({{"waits_for", thread.waitsFor()},
               {"thread", thread.thread},
               {"state", kStates.at(static_cast<std::size_t>(thread.state))},
               {"since_s", seconds(thread.since - report.scope.start)}});
  json["stack"] = stackJson(thread.seen.stack);
  json["signal"] = thread.signal != 0 ? Json(thread.signal) : Json();
  json["killed"] = thread.killed.time != 0;
  json["last_seen"] = thread.lag != trace::Lag::None;
  json["for_s"] = seconds(report.hang.lengthOf(thread));
  const auto miss =
      std::ranges::find_if(thread.blockedOn, [](const BlockedOn& on) { return !on.nearMiss.empty(); });
  json["near_miss"] = miss == thread.blockedOn.end() ? Json() : Json(miss->nearMiss);
  if (!thread.inMpi()) json["after"] = callJson(report[thread.site]);
  return json;
}

Json regionJson(const Results& report, const std::vector<Ratio>& ratios, const ComputeRegion& region) {
  if (region.time.total == 0 && region.onPath.total == 0) return nullptr;
  Json json{{"from", callJson(report[region.from])},
            {"to", callJson(report[region.to])},
            {"passes", region.passes},
            {"time_s", seconds(region.time.total)},
            {"critical_path_s", seconds(region.onPath.total)},
            {"counters", Json::object()},
            {"ratios", Json::object()}};
  for (std::size_t index = 0; index < region.counters.size(); ++index)
    json["counters"][report.scope.job.counters[index]] = region.counters[index];
  for (const Ratio& ratio : ratios) {
    if (const auto value = ratio.of(region.counters)) json["ratios"][ratio.name] = *value;
  }
  return json;
}

Json spreadJson(const Spread& spread) {
  return {{"count", spread.count},
          {"least_s", seconds(spread.least)},
          {"median_s", seconds(spread.median)},
          {"most_s", seconds(spread.most)}};
}

Json stepsJson(const Results& report, const Steps& steps) {
  Json json = spreadJson(steps.lengths);
  json["rank"] = steps.rank;
  json.update(callJson(report[steps.site]));
  json["change"] = nullptr;
  if (steps.change) {
    json["change"] = {{"step", steps.change->step},
                      {"at_s", seconds(steps.change->time - report.scope.start)},
                      {"before_s", seconds(steps.change->before)},
                      {"after_s", seconds(steps.change->after)}};
  }
  json["outliers"] = Json::array();
  for (const auto& [step, span] : steps.outliers) {
    json["outliers"].push_back({{"step", step},
                                {"at_s", seconds(span.begin - report.scope.start)},
                                {"time_s", seconds(span.length())}});
  }
  return json;
}

void writeDiagnosis(ObjectWriter& json, const Results& report) {
  const Diagnosis& diagnosis = report.diagnosis;
  json.value("healthy", diagnosis.unknown ? Json() : Json(diagnosis.causes.empty()));
  json.value("diagnosed",
             {{"elapsed_s", seconds(diagnosis.elapsed)},
              {"counted_s", seconds(diagnosis.inGaps)},
              {"until_s", diagnosis.until ? Json(seconds(*diagnosis.until - report.scope.start)) : Json()}});
  json.list("causes", diagnosis.causes, [&](const RootCause& cause) { return causeJson(report, cause); });
  json.list("launch", launchNotes(report), [](const LaunchNote& note) {
    return Json{{"kind", note.kind}, {"text", note.text}, {"advice", note.advice}};
  });
  json.list("call_tree", report.sampled.tree, branchJson);
  json.value("what_if", report.whatIf ? Json{{"elapsed_s", seconds(*report.whatIf)}} : Json());
  json.value("steps", report.steps ? stepsJson(report, *report.steps) : Json());
}

void writeSummary(ObjectWriter& json, const Results& report) {
  json.value("summary", summaryWords(report));
  json.value("ranks", report.scope.job.ranks());
  json.value("complete", report.complete());
  json.value("elapsed_s", seconds(report.elapsed()));
  json.value("split", partsJson(report.mean));
  json.value("efficiency", report.knowsComputing() ? efficiencyJson(report.efficiency) : Json());
  writeDiagnosis(json, report);
  json.list("findings", findings(report), std::identity());
  Json byRank = Json::array();
  for (const RankProfile& rank : report.profile.ranks) byRank.push_back(seconds(rank.onPath));
  json.value("critical_path", {{"time_s", seconds(report.criticalPath)}, {"computing_s_by_rank", byRank}});
  json.list("unfinished", report.hang.threads,
            [&](const Unfinished& thread) { return unfinishedJson(report, thread); });
  json.list("errors", errorRows(report), [&](const ErrorRow& error) {
    Json row{{"kind", error.kind}, {"ranks", error.ranks}};
    row.update(callJson(report[error.site]));
    row.update({{"count", error.count}, {"text", error.text}});
    return row;
  });
  json.list("deadlocks", report.hang.deadlocks, std::identity());
  json.list("phases", report.phases, [&](const Phase& phase) {
    Json row{{"name", report.scope.job.phases[phase.id]},
             {"ranks", phase.ranks},
             {"elapsed_s", seconds(phase.elapsed)},
             {"efficiency", phase.hasEfficiency ? efficiencyJson(phase.efficiency) : Json()}};
    row.update(spreadJson(phase.visits));
    return row;
  });
  json.list("by_rank", report.ranks, [](const RankBreakdown& rank) {
    Json parts{{"rank", rank.rank}};
    parts.update(partsJson(rank.parts));
    return parts;
  });
}

// Empty if no caller is known.
Json pathsJson(const Results& report, const SiteProfile& site) {
  Json paths = Json::array();
  for (const PathProfile& path : site.paths) {
    Json callers = Json::array();
    for (const std::uint32_t frame : report.scope.sites.callPaths()[path.path].callers)
      callers.push_back(siteJson(report.scope.job.frames[frame]));
    if (callers.empty() && site.paths.size() == 1) break;
    paths.push_back({{"callers", std::move(callers)},
                     {"calls", path.calls},
                     {"time_s", seconds(path.time)},
                     {"bytes", path.bytes}});
  }
  return paths;
}

void writeCalls(ObjectWriter& json, const Results& report) {
  json.list("functions", report.functions, [&](const FunctionProfile& function) {
    return withSpread({{"name", function.name},
                       {"calls", function.calls},
                       {"time_s", seconds(function.time)},
                       {"bytes", function.bytes},
                       {"waiting_s", seconds(function.waiting)}},
                      function.byRank, report.ranks.size());
  });
  json.list("sites", report.profile.sites, [&](const SiteProfile& site) {
    Json row = withSpread({{"function", report[site.site].function},
                           {"site", siteJson(report[site.site].frame)},
                           {"calls", site.calls},
                           {"time_s", seconds(site.time.total)},
                           {"bytes", site.bytes},
                           {"waiting_s", seconds(site.waiting)}},
                          site.time, report.ranks.size());
    row["paths"] = pathsJson(report, site);
    return row;
  });
  json.list("waits", report.waits, [&](const Wait& wait) {
    const CallSite& cause = report[wait.causeSite];
    return Json{{"kind", absl::StrReplaceAll(kindWords(wait.kind), {{" ", "_"}})},
                {"rank", wait.rank},
                {"function", report[wait.site].function},
                {"site", siteJson(report[wait.site].frame)},
                {"time_s", seconds(wait.time)},
                {"cause",
                 {{"rank", rankJson(wait.causeRank)},
                  {"function", functionJson(cause)},
                  {"site", siteJson(cause.frame)}}}};
  });
  const std::vector<Ratio> ratios = ratiosAmong(report.scope.job.counters);
  json.list("stretches", report.profile.regions,
            [&](const ComputeRegion& region) { return regionJson(report, ratios, region); });
  json.list("counters", counterTotals(report), [](const CounterTotal& total) {
    return Json{
        {"name", total.name}, {"rank", total.rank}, {"in_mpi", total.inMpi}, {"computing", total.computing}};
  });
}

void writeSamples(ObjectWriter& json, const Results& report) {
  const SampledProfile& sampled = report.sampled;
  json.value("sample_period_s", sampled.period != 0 ? Json(seconds(sampled.period)) : Json());
  json.value("hybrid_efficiency", hybridJson(report));
  json.list("routines", sampled.routines,
            [&](const RoutineProfile& row) { return routineJson(report, row); });
  json.list("system", sampled.ranks, [&](const SystemProfile& row) { return systemJson(report, row); });
  json.list("sampled_files", sampled.files,
            [&](const SampledFile& row) { return sampledFileJson(report, row); });
}

void writeTraffic(ObjectWriter& json, const Profile& profile) {
  json.list("pairs", profile.pairs, [](const Pair& pair) {
    return Json{
        {"from", pair.from}, {"to", pair.to}, {"messages", pair.sent.count}, {"bytes", pair.sent.bytes}};
  });
  json.list("message_sizes", profile.sizes, [&](const Traffic& traffic) {
    if (traffic.count == 0) return Json();
    return Json{{"least_bytes", leastSizeOf(&traffic - profile.sizes.data())},
                {"messages", traffic.count},
                {"bytes", traffic.bytes}};
  });
  json.list("files", profile.files, [](const FileProfile& file) {
    return Json{{"path", file.path},           {"time_s", seconds(file.time)},
                {"reads", file.reads.count},   {"bytes_read", file.reads.bytes},
                {"writes", file.writes.count}, {"bytes_written", file.writes.bytes}};
  });
}

void writeCaveats(ObjectWriter& json, const Results& report) {
  const Reductions& reductions = report.profile.reductions;
  const auto& [excluded, paused, pastLimit, afterFailure, early] = reductions.unrecorded;
  json.value("tracing", {{"estimated_cost_s", seconds(report.cost.time)},
                         {"end_s", seconds(report.cost.atEnd)},
                         {"assumed_ns_per_call", report.cost.perCall},
                         {"measured", report.cost.measured},
                         {"folded_polls", reductions.foldedPolls},
                         {"excluded_calls", excluded},
                         {"paused_calls", paused},
                         {"calls_past_limit", pastLimit},
                         {"calls_after_failure", afterFailure},
                         {"early_calls", early}});
  json.list("problems", report.problems, [](const trace::Problem& problem) {
    return Json{{"text", problem.text}, {"incomplete", problem.incomplete}};
  });
}

}  // namespace

Json efficiencyJson(const Efficiency& of) {
  return {{"parallel", of.parallel},
          {"load_balance", of.loadBalance},
          {"communication", of.communication},
          {"serialisation", of.serialisation},
          {"transfer", of.transfer}};
}

Json causeJson(const Results& report, const RootCause& cause) {
  Json json{{"kind", kindOf(cause)},
            {"ranks", cause.ranksToMend()},
            {"code", cause.code ? siteJson(*cause.code) : Json()},
            {"gain_s", seconds(cause.gain)}};
  if (cause.kind == CauseKind::Imbalance)
    json["removed_gain_s"] = seconds(std::max(cause.removedGain, cause.gain));
  if (cause.kind == CauseKind::Imbalance) json.update(slownessJson(cause.slowness));
  json["routines"] = Json::array();
  for (const ChiefRoutine& routine : cause.routines)
    json["routines"].push_back({{"code", siteJson(routine.frame)}, {"share", routine.share}});
  json["together_with"] = nullptr;
  for (const RootCause& other : cause.hidden)
    json["together_with"] = {{"kind", kindOf(other)},
                             {"ranks", other.ranks},
                             {"code", other.code ? siteJson(*other.code) : Json()},
                             {"gain_s", seconds(cause.jointGain)}};
  json.update({{"since_s", cause.since ? Json(seconds(*cause.since - report.scope.start)) : Json()},
               {"until_s", cause.until ? Json(seconds(*cause.until - report.scope.start)) : Json()},
               {"estimated", report.diagnosis.isEstimate()},
               {"text", causeText(report, cause)},
               {"advice", adviceFor(report, cause)}});
  return json;
}

void writeJson(std::ostream& out, const Results& report) {
  ObjectWriter json(out);
  writeSummary(json, report);
  writeCalls(json, report);
  writeSamples(json, report);
  writeTraffic(json, report.profile);
  writeCaveats(json, report);
  json.close();
}

}  // namespace mpitap::report
