#include "report/page/links.h"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "report/findings.h"
#include "report/table.h"

namespace mpitap::report {

Links::Links(const Results& report, Span timeline, const std::vector<LocationId>& rows, Glossary& glossary)
    : report_(report), timeline_(timeline), rows_(rows), glossary_(glossary) {}

void Links::addStuck(LocationId location, const Unfinished& thread) {
  if (thread.state != ThreadState::InCall || report_.scope.filtersTime()) return;
  const Instance call =
      Instance::of(location, {thread.since, std::max(report_.hang.lastSeen, thread.since + 1)});
  stuck_.offer(Subject::site(thread.site), call);
  stuck_.offer(Subject::function(report_[thread.site].function), call);
}

std::optional<Instance> Links::worstOf(const Subject& subject) const {
  const std::optional<Instance> stuck = stuck_.of(subject);
  const std::optional<Instance> returned = report_.detail->worst.of(subject);
  return stuck && (!returned || stuck->isWorseThan(*returned)) ? stuck : returned;
}

// Among many ranks, it leads to the two that the instance is about.
Json Links::add(const std::optional<Instance>& instance, std::size_t place) {
  constexpr std::size_t kFewRows = 16;
  if (!instance || !hasRow(instance->location)) return nullptr;
  const Span span = timeline_.clip(instance->span);
  if (span.length() <= 0) return nullptr;
  const Time margin = span.length() / 2 + 20;
  Link link{timeline_.clip({span.begin - margin, span.end + margin}), *instance};
  const trace::Job& job = report_.scope.job;
  std::set<Rank> ranks;
  if (rows_.size() <= kFewRows) {
    link.rows = rows_;
  } else {
    ranks = {job.locations[instance->location].rank,
             job.locations[hasRow(instance->other) ? instance->other : instance->location].rank};
    for (const Rank rank : ranks)
      std::ranges::copy(job.processes[rank].locations, std::back_inserter(link.rows));
  }
  std::ptrdiff_t stretch = -1;
  if (instance->kind != Instance::Kind::Call) {
    link.instance.span = span;
    link.instance.instant = std::midpoint(span.begin, span.end);
    stretch = std::ssize(stretches_);
    stretches_.push_back(stretchJson(link.instance));
  }
  const Time start = report_.scope.start;
  Json json{link.window.begin - start,
            link.window.end - start,
            link.instance.instant - start,
            instance->location,
            fmt::to_string(fmt::join(ranks, ",")),
            stretch};
  links_.emplace_back(place, std::move(link));
  return json;
}

Json Links::stretchJson(const Instance& instance) {
  const Time start = report_.scope.start;
  Json json{{"row", instance.location},
            {"at", instance.instant - start},
            {"begin", instance.span.begin - start},
            {"end", instance.span.end - start}};
  if (instance.kind == Instance::Kind::Pass) {
    const auto [from, to] = instance.endsOfPass();
    json["words"] = fmt::format("computing between {} and {}", textCell(endWords(report_, from, true)).text,
                                textCell(endWords(report_, to, false)).text);
  } else if (instance.kind == Instance::Kind::Visit) {
    json["words"] = "phase " + textCell(report_.scope.job.phases[instance.what]).text;
  } else {
    json.update({{"sample", glossary_.sample(instance.what)},
                 {"ofRoutine", instance.kind == Instance::Kind::Routine},
                 {"ofOtherThread", instance.ofOtherThread}});
  }
  return json;
}

std::vector<Link> Links::take() {
  std::ranges::stable_sort(links_, {}, &std::pair<std::size_t, Link>::first);
  std::vector<Link> links;
  for (auto& [place, link] : links_) links.push_back(std::move(link));
  return links;
}

}  // namespace mpitap::report
