#include <fmt/core.h>

#include <set>
#include <string>

#include "cli/common/newer_trace.h"
#include "cli/common/subcommand.h"
#include "cli/common/trace_folders.h"
#include "support/in_job/text.h"
#include "support/outside_job/words.h"
#include "trace/consistency.h"
#include "trace/problems.h"
#include "trace/samples/sampled_code.h"

namespace mpitap::cli::check_command {
namespace {

constexpr int kIncomplete = 1;

TraceFolders folders;
bool noAlign = false;

void printSummary(const trace::Job& job, const trace::Consistency& consistency) {
  std::set<std::string> hosts;
  for (const trace::Process& process : job.processes) {
    if (process.ending != trace::Ending::Missing) hosts.insert(process.host);
  }
  fmt::print("{}: {}\n", support::printable(support::joined(folders.all, " and ")),
             consistency.complete() ? "whole" : "incomplete");
  fmt::print("{} on {}, {}, {} with both ends\n", support::counted(job.ranks(), "rank"),
             support::counted(hosts.size(), "host"), support::counted(consistency.calls, "call"),
             support::counted(consistency.messages, "message"));
}

void printCalls(const trace::Consistency& consistency) {
  const auto print = [](std::uint64_t calls, const char* how) {
    if (calls != 0) fmt::print("note: {} {}\n", support::counted(calls, "call"), how);
  };
  const auto countedAs = [&](journal::Unrecorded reason) {
    return consistency.counted[static_cast<std::size_t>(reason)];
  };
  print(consistency.unfinished, "unfinished; 'mpitap report' says where");
  print(consistency.folded, "folded as unsuccessful polls");
  print(countedAs(journal::Unrecorded::Excluded), "excluded, and only counted");
  print(countedAs(journal::Unrecorded::Paused), "made while paused, and only counted");
  print(countedAs(journal::Unrecorded::Full), "made past --max-size, and only counted");
  print(countedAs(journal::Unrecorded::Failed), "made after writing had failed, and only counted");
  print(countedAs(journal::Unrecorded::Early), "made before MPI started, too many to keep, and only counted");
}

int check() {
  sayIfStale(folders.all);
  const trace::Job job(folders.first(), folders.withOthers({.alignClocks = !noAlign}));
  const trace::Consistency consistency = trace::checkConsistency(job, trace::Strictness::Unrecorded);
  printSummary(job, consistency);
  for (const bool incomplete : {true, false}) {
    for (const trace::Problem& problem : consistency.problems) {
      if (problem.incomplete == incomplete)
        fmt::print("{}: {}\n", incomplete ? "lacking" : "note", problem.text);
    }
  }
  for (const trace::Problem& problem : trace::SampledCode(job).problems)
    fmt::print("note: {}\n", problem.text);
  printCalls(consistency);
  return consistency.complete() ? 0 : kIncomplete;
}

const Registration registration({
    .name = "check",
    .summary = "Say what a trace lacks. Exits 0 if it is whole, 1 if incomplete, 2 if unreadable",
    .example = "mpitap check mpitap-trace",
    .options = {folders.option(),
                {"--no-align", &noAlign, "Trust the hosts' wall clocks, and do not align them by messages"}},
    .run = check,
});

}  // namespace
}  // namespace mpitap::cli::check_command
