// Where a page's causes, rows and cells lead.
#pragma once

#include <optional>
#include <vector>

#include "report/page/glossary.h"

namespace mpitap::report {

// A place on the timeline.
struct Link {
  Span window;
  Instance instance;
  std::vector<LocationId> rows;
};

class Links {
 public:
  // `rows` are the page's, sorted.
  Links(const Results& report, Span timeline, const std::vector<LocationId>& rows, Glossary& glossary);

  // A call that has not returned is an instance too, for as long as the job is known to have lived.
  void addStuck(LocationId location, const Unfinished& thread);
  std::optional<Instance> worstOf(const Subject& subject) const;

  // As browser/address.js reads it; null if the page cannot show the instance. `place` is that in its list.
  Json add(const std::optional<Instance>& instance, std::size_t place);

  // What browser/inspector.js tells of the instances that are no calls.
  Json takeStretches() { return std::move(stretches_); }
  // Those that are first in their lists come first.
  std::vector<Link> take();

 private:
  bool hasRow(LocationId location) const { return std::ranges::binary_search(rows_, location); }
  Json stretchJson(const Instance& instance);

  const Results& report_;
  Span timeline_;
  const std::vector<LocationId>& rows_;
  Glossary& glossary_;
  Worst stuck_;
  Json stretches_ = Json::array();
  std::vector<std::pair<std::size_t, Link>> links_;  // each with its place
};

}  // namespace mpitap::report
