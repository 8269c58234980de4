#include "report/opening.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include "analysis/hang/standstill.h"
#include "report/cause_words.h"
#include "report/error_words.h"
#include "report/findings.h"
#include "report/launch_words.h"
#include "report/sampled_views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kLongestSummary = 500;
constexpr std::size_t kMostHangLines = 3;  // of each kind

class Opening {
 public:
  // The first sentence is cut if need be. A later one is left out unless it fits.
  bool add(const std::string& sentence) {
    if (sentence.empty() || absl::StrContains(text_, sentence)) return true;
    if (text_.empty()) {
      text_ = printable(sentence, kLongestSummary - 3);
      return true;
    }
    const std::string more = ' ' + printable(sentence, kLongestSummary);
    if (text_.size() + more.size() > kLongestSummary) return false;
    text_ += more;
    return true;
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string asSentence(std::string line) {
  line.front() = absl::ascii_toupper(line.front());
  return line.ends_with('.') ? line : line + '.';
}

std::string hotRoutineWords(const RoutineProfile& routine, double whole) {
  const ActivityTimes& own = routine.selfByActivity;
  const char* how = "";
  if (2 * own.blocked() > routine.self.total) how = " (blocked)";
  if (2 * own.forDevice() > routine.self.total) how = " (waiting for a device)";
  if (2 * own[Activity::Children] > routine.self.total)
    how = " (waiting for child processes, which are not sampled)";
  return fmt::format("{} in {}{}", percentWords(share(routine.self.total, whole)),
                     routineWords(routine.frame), how);
}

std::string whereTimeGoes(const Results& report, std::size_t mostRoutines) {
  if (report.elapsed() == 0 || !report.knowsComputing()) return "";
  const double inMpi = share(report.mean.waiting + report.mean.transfer, report.elapsed());
  // The samples' whole lacks the time without a core, so the routines could have more than MPI leaves.
  Time inRoutines = 0;
  for (const RoutineProfile& routine : report.sampled.routines) inRoutines += routine.self.total;
  const double whole = std::max<double>(report.sampled.total, inMpi < 1 ? inRoutines / (1 - inMpi) : 0);
  std::vector<std::string> parts;
  for (const RoutineProfile& routine : report.sampled.routines) {
    if (parts.size() == mostRoutines || routine.self.total < kLeastGain * whole) break;
    parts.push_back(hotRoutineWords(routine, whole));
  }
  parts.push_back(percentWords(inMpi) + " in MPI");
  return fmt::format("The job spends {}.", listWords(parts));
}

}  // namespace

std::string diagnosisWords(const Results& report) {
  const std::vector<RootCause>& causes = report.diagnosis.causes;
  return causes.empty() ? noCauseWords(report) : briefCauseWords(report, causes.front());
}

std::string summaryWords(const Results& report) {
  Opening opening;
  if (!report.hang.threads.empty()) {
    opening.add("The job did not finish, or has not yet.");
    if (!hasFailed(report) && report.diagnosis.unknown != Undiagnosed::Unfinished)
      opening.add(diagnosisWords(report));
    for (const std::string& line : hangWords(report, kMostHangLines)) {
      if (!opening.add(asSentence(line))) break;
    }
    if (!report.diagnosis.causes.empty()) opening.add(diagnosisWords(report));
    return opening.text();
  }
  const std::vector<RootCause>& causes = report.diagnosis.causes;
  if (!causes.empty()) opening.add(briefCauseWords(report, causes.front()));
  for (const LaunchNote& note : launchNotes(report)) {
    if (opening.add(note.text)) opening.add(note.advice);
  }
  if (causes.empty()) opening.add(noCauseWords(report));
  for (std::size_t routines = 3; routines > 0 && !opening.add(whereTimeGoes(report, routines));) --routines;
  if (const std::size_t errors = errorRows(report).size(); errors > 0)
    opening.add(fmt::format("The report also lists {} in the use of MPI.", countWords(errors, "error")));
  return opening.text();
}

}  // namespace mpitap::report
