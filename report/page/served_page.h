// The page of `mpitap view`, and the answers to what it asks. Threads may use it at once.
#pragma once

#include <string>
#include <vector>

#include "analysis/results.h"
#include "report/page/source_files.h"
#include "report/vocabulary.h"

namespace mpitap::report {

class ServedPage {
 public:
  // The report must have its detail, all in this process.
  ServedPage(const Results& report, SourceFolders sourceFolders);

  const std::string& text() const { return text_; }
  // Times count from the run's start. `columns` is the timeline's width.
  std::string picture(Span window, const std::vector<bool>& ranks, std::size_t columns) const;
  std::string call(LocationId location, Time instant) const;

 private:
  const Results& report_;
  SourceFiles sources_;
  std::string text_;
};

}  // namespace mpitap::report
