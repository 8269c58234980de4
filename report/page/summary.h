// What a page has from the start: the report's sentences and tables, each with where it leads.
#pragma once

#include <vector>

#include "analysis/results.h"
#include "report/json.h"
#include "report/page/links.h"

namespace mpitap::report {

struct Summary {
  Json json;
  Span timeline;                 // a job that is stuck has it go on past its last call
  std::vector<LocationId> rows;  // of all the ranks asked about, up to the number given
  std::vector<Link> links;       // the more notable first
  std::vector<Instance> stuck;   // the calls that never returned
};

Summary summarise(const Results& report, std::size_t mostRows, Glossary& glossary);

}  // namespace mpitap::report
