#include "report/jobs/census_views.h"

#include <fmt/format.h>

#include <cmath>

#include "report/json.h"
#include "report/page/page.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

Cell hoursCell(double coreSeconds) {
  const double hours = coreSeconds / 3600;
  if (hours >= 100) return {countWords(static_cast<std::uint64_t>(std::min(hours, 1e18))), hours};
  return {hours > 0 && hours < 0.001 ? "<0.001" : fmt::format("{:.3g}", hours), hours};
}

Cell secondsCell(double time) { return timeCell(std::llround(time * 1e9)); }

std::string censusHeadline(const Census& census) {
  return fmt::format("{} used {} core-hours, of which mending would save {} ({})",
                     countWords(census.all.jobs, "job"), hoursCell(census.all.coreTime).text,
                     hoursCell(census.all.lostCoreTime).text,
                     percentWords(share(census.all.lostCoreTime, census.all.coreTime)));
}

std::string passedOverWords(const Census& census) {
  std::vector<std::string> parts;
  if (census.damaged > 0) parts.push_back(countWords(census.damaged, "damaged or unreadable file"));
  if (census.foreign > 0) parts.push_back(countWords(census.foreign, "foreign file"));
  return parts.empty() ? "" : "Passed over " + listWords(parts) + ".";
}

std::string nameOf(const JobSummary& job) { return job.label.jobId.empty() ? job.trace : job.label.jobId; }

Table sumsTable(const char* of, const std::vector<Census::Sum>& sums, std::size_t rows) {
  Table table{fmt::format("Core-hours by {}", of), {"to save", "used", "jobs", of}};
  table.fill(sums, rows, [](const Census::Sum& sum) {
    return std::vector{hoursCell(sum.lostCoreTime), hoursCell(sum.coreTime), countCell(sum.jobs),
                       Cell{sum.name}};
  });
  return table;
}

std::vector<Table> censusTables(const Census& census, std::size_t rows) {
  Table jobs{"Core-hours by job",
             {"to save", "used", "ranks", "elapsed", "user", "program", "job", "summary"}};
  jobs.fill(census.jobs, rows, [](const JobSummary& job) {
    return std::vector{hoursCell(job.lostCoreTime), hoursCell(job.coreTime), countCell(job.ranks),
                       secondsCell(job.elapsed),    Cell{job.label.user},    Cell{job.label.program},
                       Cell{nameOf(job)},           Cell{job.summary}};
  });
  Table hosts{"Hosts that were the slow ones in most of their jobs",
              {"slow in", "of jobs", "programs", "host"}};
  hosts.fill(census.slowHosts, rows, [](const Census::Host& host) {
    return std::vector{countCell(host.slowIn), countCell(host.jobs), countCell(host.programs.size()),
                       Cell{host.name}};
  });
  Table slower{"Programs whose latest run was slower, perhaps for another input",
               {"elapsed", "longest before", "runs before", "ranks", "user", "program", "job"}};
  slower.order.reset();
  slower.fill(census.slowdowns, rows, [&](const Census::Slowdown& slowdown) {
    const JobSummary& job = census.jobs[slowdown.job];
    return std::vector{secondsCell(job.elapsed),
                       secondsCell(slowdown.earlierElapsed),
                       countCell(slowdown.earlierRuns),
                       countCell(job.ranks),
                       Cell{job.label.user},
                       Cell{job.label.program},
                       Cell{nameOf(job)}};
  });
  return {jobs,
          sumsTable("user", census.users, rows),
          sumsTable("program", census.programs, rows),
          sumsTable("cause", census.kinds, rows),
          hosts,
          slower};
}

Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json jobJson(const JobSummary& job) {
  return {{"program", job.label.program},
          {"user", job.label.user},
          {"job_id", orNull(job.label.jobId)},
          {"trace", job.trace},
          {"started_s", job.started},
          {"finished", job.finished},
          {"ranks", job.ranks},
          {"elapsed_s", job.elapsed},
          {"core_s", job.coreTime},
          {"lost_core_s", job.lostCoreTime},
          {"kind", orNull(job.kind)},
          {"summary", job.summary}};
}

Json sumJson(const Census::Sum& sum) {
  return {
      {"name", sum.name}, {"jobs", sum.jobs}, {"core_s", sum.coreTime}, {"lost_core_s", sum.lostCoreTime}};
}

}  // namespace

void writeText(std::ostream& out, const Census& census, const TextStyle& style) {
  writeHeading(out, censusHeadline(census), style);
  for (const Table& table : censusTables(census, style.rows)) writeTable(out, table, style);
  if (const std::string words = passedOverWords(census); !words.empty())
    writeParagraph(out << '\n', "", words, style);
}

void writeJson(std::ostream& out, const Census& census) {
  ObjectWriter json(out);
  json.list("jobs", census.jobs, jobJson);
  json.list("users", census.users, sumJson);
  json.list("programs", census.programs, sumJson);
  json.list("kinds", census.kinds, sumJson);
  json.list("slow_hosts", census.slowHosts, [](const Census::Host& host) {
    return Json{
        {"name", host.name}, {"jobs", host.jobs}, {"slow_in", host.slowIn}, {"programs", host.programs}};
  });
  json.list("slower", census.slowdowns, [&](const Census::Slowdown& slowdown) {
    Json row = jobJson(census.jobs[slowdown.job]);
    row.update({{"earlier_runs", slowdown.earlierRuns}, {"earlier_elapsed_s", slowdown.earlierElapsed}});
    return row;
  });
  json.value("passed_over", {{"damaged", census.damaged}, {"foreign", census.foreign}});
  json.close();
}

std::string offlinePage(const Census& census) {
  constexpr std::size_t kRows = 200;
  Json tables = Json::array();
  for (const Table& table : censusTables(census, kRows)) {
    if (!table.rows.empty()) tables.push_back(tableJson(table));
  }
  return pageOf(
      kJobsMarkup, kJobsScript,
      {{"headline", censusHeadline(census)}, {"tables", tables}, {"passedOver", passedOverWords(census)}},
      Connects::Never);
}

}  // namespace mpitap::report
