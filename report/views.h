// The forms of a report, and of a comparison of runs.
#pragma once

#include <ostream>
#include <string>

#include "analysis/compare/diff.h"
#include "analysis/compare/gates.h"
#include "analysis/compare/scaling.h"
#include "analysis/results.h"
#include "report/page/source_files.h"
#include "report/table.h"
#include "report/vocabulary.h"

namespace mpitap::report {

void writeText(std::ostream& out, const Results& report, const TextStyle& style);

void writeJson(std::ostream& out, const Results& report);

void writeText(std::ostream& out, const Diff& diff, const TextStyle& style);
void writeJson(std::ostream& out, const Diff& diff, bool overThreshold, const std::vector<Verdict>& gates,
               const std::vector<std::string>& failures);
std::string regressionWords(const Diff& diff, const Change& worst);
std::string verdictWords(const Verdict& verdict);

void writeText(std::ostream& out, const Scaling& scaling, const TextStyle& style);
void writeJson(std::ostream& out, const Scaling& scaling);
std::string offlinePage(const Scaling& scaling);

// Every page has this near its start.
constexpr const char* kPageSignature = R"(<meta name="generator" content="mpitap">)";

// Throws, saying what to install, if this build cannot make pages.
void requirePages();

struct MadePage {
  std::string text;
  std::vector<std::string> remarks;  // for whoever made it: which source files it holds, and lacks
};

// One page that needs no other file, of under 10 MB. The report must have its detail. All the job's processes
// call it, and the leader gets the page.
MadePage offlinePage(const Results& report, const SourceFolders& sourceFolders);

}  // namespace mpitap::report
