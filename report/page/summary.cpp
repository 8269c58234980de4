#include "report/page/summary.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "analysis/detail/picture.h"
#include "analysis/waits/wait_groups.h"
#include "report/cause_words.h"
#include "report/error_words.h"
#include "report/findings.h"
#include "report/opening.h"
#include "report/page/page.h"
#include "report/sampled_views.h"
#include "report/tables.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kMostSentences = 30;
constexpr std::size_t kMostCulprits = 32;

// If others waited for it a good part of their time.
Rank mostAwaited(const Results& report) {
  std::vector<Time> caused(report.scope.job.ranks());
  for (const Wait& wait : report.waits) {
    if (wait.causeRank != kNoRank) caused[wait.causeRank] += wait.time;
  }
  const auto most = std::ranges::max_element(caused);
  const bool notable =
      report.shareOfAll(*most) >= kLeastGain && 4 * *most >= report.mean.waiting * std::ssize(report.ranks);
  return notable ? static_cast<Rank>(most - caused.begin()) : kNoRank;
}

// Those few at the root of a cause or a standstill, and then those that others waited for longest.
std::vector<Rank> suspects(const Results& report, bool evenMinor) {
  std::vector<Rank> ranks;
  const auto add = [&](Rank rank) {
    if (rank != kNoRank && report.scope.includes(rank) && ranks.size() < kMostCulprits &&
        std::ranges::count(ranks, rank) == 0)
      ranks.push_back(rank);
  };
  for (const RootCause& cause : report.diagnosis.causes) {
    if (cause.ranks.size() <= std::min(kMostCulprits, report.ranks.size() / 2))
      std::ranges::for_each(cause.ranks, add);
  }
  add(mostAwaited(report));
  for (const std::vector<Rank>& cycle : report.hang.deadlocks) std::ranges::for_each(cycle, add);
  for (const Unfinished& thread : report.hang.threads) add(thread.inMpi() ? kNoRank : thread.rank);
  for (std::size_t index = 0; evenMinor && index < report.waits.size(); ++index)
    add(report.waits[index].causeRank);
  return ranks;
}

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
  Summariser(const Results& report, std::size_t mostRows)
      : report_(report),
        job_(report.scope.job),
        worst_(report.detail->worst),
        summary_{{}, timelineOf(report), firstRowsAndCulprits(report, mostRows, kMostCulprits)} {}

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
        {"steps", sentencesJson(stepWords(report_))},
        {"caveats", sentencesJson(caveats(report_))},
        {"timeline", timelineJson()},
        {"tables", tablesJson()},
        {"matrix", matrixJson()}};
    std::ranges::stable_sort(links_, {}, &std::pair<std::size_t, Link>::first);
    for (auto& [place, link] : links_) summary_.links.push_back(std::move(link));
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

  // Among many ranks, it leads to the two that the instance is about.
  Json linkJson(const std::optional<Instance>& instance, std::size_t place) {
    constexpr std::size_t kFewRows = 16;
    if (!instance || !hasRow(instance->location)) return nullptr;
    const Span span = summary_.timeline.clip(instance->span);
    if (span.length() <= 0) return nullptr;
    const Time margin = span.length() / 2 + 20;
    Link link{summary_.timeline.clip({span.begin - margin, span.end + margin}), *instance};
    std::set<Rank> ranks;
    if (summary_.rows.size() <= kFewRows) {
      link.rows = summary_.rows;
    } else {
      ranks = {job_.locations[instance->location].rank,
               job_.locations[hasRow(instance->other) ? instance->other : instance->location].rank};
      for (const Rank rank : ranks)
        std::ranges::copy(job_.processes[rank].locations, std::back_inserter(link.rows));
    }
    const Time start = report_.scope.start;
    Json json{link.window.begin - start, link.window.end - start, instance->instant - start,
              instance->location, fmt::to_string(fmt::join(ranks, ","))};
    links_.emplace_back(place, std::move(link));
    return json;
  }

  Json causesJson() {
    Json causes = Json::array();
    const std::vector<std::string> lines = causeLines(report_);
    for (std::size_t index = 0; index < lines.size(); ++index) {
      causes.push_back({{"text", printable(lines[index], kLongestSentence)},
                        {"link", linkJson(worst_.of(report_.diagnosis.causes[index]), 0)}});
    }
    return causes;
  }

  Json tablesJson() {
    constexpr std::size_t kMostTableRows = 500;
    Json tables = Json::array();
    for (const Table& table : reportTables(report_, kMostTableRows)) {
      Json& json = tables.emplace_back(tableJson(table));
      Json links = Json::array();
      for (std::size_t row = 0; row < std::min(json["rows"].size(), table.subjects.size()); ++row)
        links.push_back(linkJson(worst_.of(table.subjects[row]), 1 + row));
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
      const std::optional<Instance> own = worst_.of(Subject::pair(pair.from, pair.to));
      if (own && (!worst || own->isWorseThan(*worst))) worst = own;
    }
    Json cells = Json::array();
    for (const auto& [cell, sum] : sums) {
      cells.push_back({cell.first, cell.second, sum.first.count, sum.first.bytes,
                       linkJson(sum.second, 1 + cells.size())});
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
            {"culprits", suspects(report_, false)},
            {"stuck", stuckJson()},
            {"cycles", std::vector(cycles.begin(),
                                   cycles.begin() + std::ptrdiff_t(std::min(cycles.size(), kMostCycles)))},
            {"waitKinds", waitKinds},
            {"period", report_.sampled.ranks.empty() ? 0 : report_.sampled.period},
            {"lastSeen", std::max(report_.run.end, report_.hang.lastSeen) - report_.scope.start},
            {"ranksOfRows", ranksOfRows},
            {"mayGoOn", !report_.allFinished()}};
  }

  const Results& report_;
  const trace::Job& job_;
  const Worst& worst_;
  Summary summary_;
  std::vector<std::pair<std::size_t, Link>> links_;  // each with its place in its list
};

}  // namespace

Summary summarise(const Results& report, std::size_t mostRows) { return Summariser(report, mostRows).run(); }

std::vector<LocationId> firstRowsAndCulprits(const Results& report, std::size_t first, std::size_t culprits) {
  const Scope& scope = report.scope;
  std::set<LocationId> rows;
  for (LocationId location = 0; location < scope.job.locations.size() && rows.size() < first; ++location) {
    if (scope.includes(scope.job.locations[location].rank)) rows.insert(location);
  }
  const std::size_t most = rows.size() + culprits;
  for (const Rank rank : suspects(report, true)) {
    if (rows.size() < most) rows.insert(scope.mainThread(rank));
  }
  return {rows.begin(), rows.end()};
}

}  // namespace mpitap::report
