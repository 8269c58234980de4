#include "report/page/summary.h"

#include <map>

#include "analysis/detail/picture.h"
#include "analysis/waits/wait_groups.h"
#include "report/cause_words.h"
#include "report/error_words.h"
#include "report/findings.h"
#include "report/launch_words.h"
#include "report/opening.h"
#include "report/page/culprits.h"
#include "report/page/page.h"
#include "report/sampled_views.h"
#include "report/tables.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kMostSentences = 30;
constexpr std::size_t kMostCulprits = 32;

Span timelineOf(const Results& report) {
  Span span = report.run;
  if (report.hang.threads.empty() || report.scope.options.until) return span;
  Time lastStop = span.begin;
  for (const Unfinished& thread : report.hang.threads) lastStop = std::max(lastStop, thread.since);
  // The last rank to stop needs room too.
  span.end = std::max({span.end, report.hang.lastSeen, lastStop + (lastStop - span.begin) / 4 + 1});
  return span;
}

class Summariser {
 public:
  Summariser(const Results& report, std::size_t mostRows, Glossary& glossary)
      : report_(report),
        job_(report.scope.job),
        glossary_(glossary),
        summary_{{}, timelineOf(report), firstRowsAndCulprits(report, mostRows, kMostCulprits)},
        links_(report, summary_.timeline, summary_.rows, glossary) {}

  Summary run() && {
    const TimeBreakdown& mean = report_.mean;
    const Efficiency& of = report_.efficiency;
    summary_.json = {
        {"headline", printable(headline(report_), kLongestSentence)},
        {"elapsed", report_.elapsed()},
        {"split",
         {{"computing", mean.computing},
          {"waiting", mean.waiting},
          {"transfer", mean.transfer},
          {"unknown", mean.unknown}}},
        {"efficiency",
         {{"parallel", of.parallel},
          {"load balance", of.loadBalance},
          {"communication", of.communication},
          {"serialisation", of.serialisation},
          {"transfer", of.transfer}}},
        {"hybridEfficiency", notableHybridEfficiency(report_) != nullptr ? hybridJson(report_) : Json()},
        {"hasEfficiencies", report_.hasEfficiencies()},
        {"standstill", sentencesJson(hangWords(report_, kMostSentences / 3))},
        {"errors", sentencesJson(errorWords(report_, kMostSentences / 3))},
        {"findings", sentencesJson(findings(report_))},
        {"causes", causesJson()},
        {"summary", report_.hang.threads.empty() ? summaryWords(report_) : diagnosisWords(report_)},
        {"whatIf", report_.whatIf ? sentencesJson({whatIfWords(report_)}) : Json::array()},
        {"launch", launchJson()},
        {"tree", treeJson()},
        {"gains", gainsJson()},
        {"steps", sentencesJson(stepWords(report_))},
        {"caveats", sentencesJson(caveats(report_))},
        {"timeline", timelineJson()}};
    // The tables' links need the timeline's calls that have not returned.
    summary_.json["tables"] = tablesJson();
    summary_.json["matrix"] = matrixJson();
    summary_.json["stretches"] = links_.takeStretches();
    summary_.links = links_.take();
    return std::move(summary_);
  }

 private:
  static Json sentencesJson(const std::vector<std::string>& sentences) {
    Json json = Json::array();
    for (const std::string& sentence : sentences) {
      if (json.size() == kMostSentences) {
        json.push_back("and more, which 'mpitap report' lists");
        break;
      }
      json.push_back(printable(sentence, kLongestSentence));
    }
    return json;
  }

  bool hasRow(LocationId location) const { return std::ranges::binary_search(summary_.rows, location); }

  Json rootJson(const RootCause& cause) {
    Json routines = Json::array();
    for (const ChiefRoutine& routine : cause.routines) routines.push_back(glossary_.routine(routine.frame));
    return {{"ranks", withRows(cause.ranks)}, {"routines", std::move(routines)}};
  }

  std::vector<Rank> withRows(std::vector<Rank> ranks) const {
    std::erase_if(ranks, [&](Rank rank) { return !hasRow(report_.scope.mainThread(rank)); });
    return ranks;
  }

  Json causesJson() {
    Json causes = Json::array();
    const std::vector<std::string> lines = causeLines(report_);
    for (std::size_t index = 0; index < lines.size(); ++index) {
      const RootCause& cause = report_.diagnosis.causes[index];
      Json roots = Json::array({rootJson(cause)});
      for (const RootCause& other : cause.hidden) roots.push_back(rootJson(other));
      causes.push_back({{"text", printable(lines[index], kLongestSentence)},
                        {"finding", printable(causeText(report_, cause), kLongestSentence)},
                        {"roots", std::move(roots)},
                        {"link", links_.add(report_.detail->worst.of(cause), 0)}});
    }
    return causes;
  }

  Json launchJson() const {
    std::vector<std::string> lines;
    for (const LaunchNote& note : launchNotes(report_)) lines.push_back(note.text + " " + note.advice);
    return sentencesJson(lines);
  }

  Json treeJson() const {
    Json tree = Json::array();
    for (const auto& [depth, frame, time] : report_.sampled.tree) {
      const double part = share(time, report_.sampled.total);
      tree.push_back({{"depth", depth},
                      {"name", textCell(routineWords(frame)).text},
                      {"share", part},
                      {"shareWords", percentWords(part)}});
    }
    return tree;
  }

  Json gainsJson() const {
    Json routines = Json::array();
    for (const RoutineProfile& routine : report_.sampled.routines) {
      if (routine.gainsByCut.empty()) continue;
      std::vector<double> cuts{0};
      std::vector<double> gains{0};
      for (const auto& [cut, gain] : routine.gainsByCut) {
        cuts.push_back(cut);
        gains.push_back(share(gain, report_.elapsed()));
      }
      routines.push_back(
          {{"name", textCell(routineWords(routine.frame)).text}, {"cuts", cuts}, {"gains", gains}});
    }
    return routines;
  }

  Json tablesJson() {
    constexpr std::size_t kMostTableRows = 500;
    Json tables = Json::array();
    for (const Table& table : reportTables(report_, kMostTableRows)) {
      Json& json = tables.emplace_back(tableJson(table));
      Json links = Json::array();
      for (std::size_t row = 0; row < std::min(json["rows"].size(), table.subjects.size()); ++row)
        links.push_back(links_.add(links_.worstOf(table.subjects[row]), 1 + row));
      json["links"] = std::move(links);
    }
    return tables;
  }

  // In a large job a cell stands for a square of neighbouring ranks.
  Json matrixJson() {
    constexpr Rank kMatrixSide = 128;
    const Rank ranksPerCell = (job_.ranks() + kMatrixSide - 1) / kMatrixSide;
    std::map<std::pair<Rank, Rank>, std::pair<Traffic, std::optional<Instance>>> sums;
    for (const Pair& pair : report_.profile.pairs) {
      auto& [traffic, worst] = sums[{pair.from / ranksPerCell, pair.to / ranksPerCell}];
      traffic.add(pair.sent);
      const std::optional<Instance> own = links_.worstOf(Subject::pair(pair.from, pair.to));
      if (own && (!worst || own->isWorseThan(*worst))) worst = own;
    }
    Json cells = Json::array();
    for (const auto& [cell, sum] : sums) {
      cells.push_back({cell.first, cell.second, sum.first.count, sum.first.bytes,
                       links_.add(sum.second, 1 + cells.size())});
    }
    return {{"ranks", job_.ranks()}, {"ranksPerCell", ranksPerCell}, {"cells", std::move(cells)}};
  }

  Json stuckJson() {
    constexpr std::size_t kMostAwaited = 8;
    Json stuck = Json::array();
    for (const Unfinished& thread : report_.hang.threads) {
      const std::vector<LocationId>& locations = job_.processes[thread.rank].locations;
      const auto location = std::ranges::find(locations, thread.thread,
                                              [&](LocationId id) { return job_.locations[id].thread; });
      if (location == locations.end() || !hasRow(*location)) continue;
      if (thread.inMpi()) summary_.stuck.push_back(Instance::of(*location, {thread.since, thread.since}));
      links_.addStuck(*location, thread);
      std::vector<Rank> awaited = thread.waitsFor();
      const std::size_t count = awaited.size();
      awaited.resize(std::min(count, kMostAwaited));
      stuck.push_back({*location, thread.since - report_.scope.start, thread.inMpi(),
                       textCell(standingWords(report_, thread)).text, awaited, count});
    }
    return stuck;
  }

  Json timelineJson() {
    constexpr std::size_t kMostCycles = 4;
    std::vector<TimeBreakdown> parts(job_.ranks());
    for (const RankBreakdown& rank : report_.ranks) parts[rank.rank] = rank.parts;
    Json rows = Json::array();
    for (const LocationId id : summary_.rows) {
      const trace::Location& location = job_.locations[id];
      rows.push_back({id, location.rank, location.thread, parts[location.rank].computing,
                      parts[location.rank].waiting, report_.profile.ranks[location.rank].onPath});
    }
    std::vector<const char*> waitKinds;
    for (std::size_t kind = 0; kind < kWaitKinds; ++kind)
      waitKinds.push_back(kindWords(static_cast<WaitKind>(kind)));
    const auto threads = std::ranges::count_if(job_.locations, [&](const trace::Location& location) {
      return report_.scope.includes(location.rank);
    });
    std::vector<Rank> ranksOfRows;  // to name those that the page lacks
    if (summary_.rows.size() < job_.locations.size())
      std::ranges::transform(job_.locations, std::back_inserter(ranksOfRows), &trace::Location::rank);
    const auto& cycles = report_.hang.deadlocks;
    return {{"from", summary_.timeline.begin - report_.scope.start},
            {"until", summary_.timeline.end - report_.scope.start},
            {"rows", std::move(rows)},
            {"rowsLeftOut", threads - std::ssize(summary_.rows)},
            {"mostDrawnRows", kMostDrawnRows},
            {"culprits", withRows(culpritsOf(report_))},
            {"stuck", stuckJson()},
            {"cycles", std::vector(cycles.begin(),
                                   cycles.begin() + std::ptrdiff_t(std::min(cycles.size(), kMostCycles)))},
            {"waitKinds", waitKinds},
            {"period", report_.sampled.ranks.empty() ? 0 : report_.sampled.period},
            {"ranksOfRows", ranksOfRows},
            {"mayGoOn", !report_.allFinished()}};
  }

  const Results& report_;
  const trace::Job& job_;
  Glossary& glossary_;
  Summary summary_;
  Links links_;
};

}  // namespace

Summary summarise(const Results& report, std::size_t mostRows, Glossary& glossary) {
  return Summariser(report, mostRows, glossary).run();
}

}  // namespace mpitap::report
