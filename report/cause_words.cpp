#include "report/cause_words.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "analysis/causes/candidates.h"
#include "report/findings.h"
#include "report/launch_words.h"
#include "report/sampled_views.h"
#include "report/slowness_words.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

std::string subjectOf(const Results& report) {
  const Options& asked = report.scope.options;
  std::string subject = report.scope.filtersTime() ? "this part of the run" : "the run";
  if (report.inPhase) subject = "the phase";
  if (report.diagnosis.until)
    return subject + " up to " + timeWords(*report.diagnosis.until - report.scope.start);
  return report.hang.threads.empty() || asked.until ? subject : subject + " so far";
}

std::string estimateWords(const Results& report) {
  const Diagnosis& diagnosis = report.diagnosis;
  if (!diagnosis.isEstimate()) return "";
  if (report.scope.job.isOutline) return " This is an estimate from the samples alone.";
  return fmt::format(" This is an estimate, as {} of the time has only totals{}.",
                     percentWords(share(diagnosis.inGaps, diagnosis.elapsed)),
                     report.sampled.ranks.empty() ? "" : " and samples");
}

class CauseSentences {
 public:
  CauseSentences(const Results& report, const RootCause& cause)
      : report_(report), cause_(cause), one_(cause.ranks.size() == 1) {}

  std::string text() const {
    if (cause_.hidden.empty()) return finding() + gains();
    const std::string both =
        fmt::format("{} {} shorter", subjectOf(report_), "at most " + gainWords(cause_.jointGain));
    const std::string other = CauseSentences(report_, cause_.hidden.front()).finding();
    if (cause_.gain == cause_.jointGain)
      return fmt::format(
          "Two bottlenecks hide each other. {} {} Mending either alone gains next to nothing; mending both "
          "would make {}.",
          finding(), other, both);
    return fmt::format("{}{} Another bottleneck then sets the pace: {} Mending both would make {}.",
                       finding(), gains(), lowered(other), both);
  }

  std::string brief() const {
    if (!cause_.hidden.empty() && cause_.gain == cause_.jointGain) {
      return fmt::format(
          "Two bottlenecks hide each other. {}. {}. Mending both would make {} at most {} shorter.{} {}",
          what(), CauseSentences(report_, cause_.hidden.front()).what(), subjectOf(report_),
          gainWords(cause_.jointGain), estimateWords(report_), ownAdvice());
    }
    const bool isEverywhere = cause_.slowness.isSlowCore || cause_.slowness.mayBeHost;
    return what() + "." + (isEverywhere || soleRoutine() != nullptr ? "" : chiefs()) +
           slownessWords(report_, cause_) + gains() + estimateWords(report_) + " " + ownAdvice();
  }

  std::string advice() const {
    return cause_.hidden.empty()
               ? ownAdvice()
               : ownAdvice() + " " + CauseSentences(report_, cause_.hidden.front()).ownAdvice();
  }

 private:
  static std::string lowered(std::string words) {
    words.front() = absl::ascii_tolower(words.front());
    return words;
  }

  std::string finding() const { return what() + "." + slownessWords(report_, cause_) + chiefs() + waiters(); }

  // Only sharing work out is sure to be possible. Other mends take their time away whole, which is a bound.
  std::string gains() const {
    const std::string subject = subjectOf(report_);
    if (cause_.kind != CauseKind::Imbalance || cause_.slowness.isSlowCore)
      return fmt::format(" Without that {} would be at most {} shorter.", subject, gainWords(cause_.gain));
    // Work may be hard to move to ranks that meet in other collectives, as those of another model do.
    std::size_t callers = 0;
    for (const ComputeRegion& region : report_.profile.regions)
      callers += region.to == cause_.site ? region.mainPasses.ranks() : 0;
    if (callers < report_.ranks.size() && report_[cause_.site].info.family != model::Family::PointToPoint)
      return fmt::format(" With the work shared evenly, {} would be at most {} shorter.", subject,
                         gainWords(cause_.gain));
    const std::string removed = gainWords(cause_.removedGain);
    return fmt::format(
        " With the work shared evenly, {} would be {} shorter{}.", subject, gainWords(cause_.gain),
        removed == gainWords(cause_.gain) ? "" : "; if the extra work went away, at most " + removed);
  }

  std::string sharingAdvice() const {
    if (2 * cause_.ranks.size() > report_.ranks.size())
      return "Let the other ranks take a share of this work.";
    return fmt::format("Give {} less of this work.", one_ ? "that rank" : "those ranks");
  }

  std::string ownAdvice() const {
    using enum CauseKind;
    switch (cause_.kind) {
      case Imbalance:
        if (cause_.slowness.isSlowCore) return slownessAdvice(cause_);
        if (cause_.onDevice)
          return "Share the devices' work evenly, and check that each rank has a device like the others'.";
        if (cause_.lateChanges)
          return "Share the work out anew as it moves, so that all ranks have as much at any time.";
        return sharingAdvice() + (cause_.slowness.mayBeHost ? " " + slownessAdvice(cause_) : "");
      case ThreadImbalance:
        if (cause_.lock && cause_.lock->isInScript())
          return "Use ranks or processes in place of Python's threads.";
        if (cause_.lock) return "Give each thread its own state, or hold the lock less often.";
        return "Share this work evenly among the threads, as with a dynamic schedule, or run fewer threads.";
      case Barrier: return "Remove the barrier if nothing needs it, so that the work can even out.";
      case Serialisation:
        return "Let each rank work before it needs the others, or pass results on in parts.";
      case NoProgress:
        return "Complete the transfer before computing, call MPI_Test meanwhile, or turn on MPI's own "
               "progress thread.";
      case Creation: return "Make it once, and keep it.";
      case SmallMessages:
        if (cause_.queued > 0)
          return fmt::format(
              "About {} messages wait unreceived at a time, and MPI searches them: receive them in the order "
              "of "
              "their sends, or post the receives first.",
              countWords(std::llround(cause_.queued)));
        if (report_.launch.localTcpBytes > 0) return kSharedMemoryAdvice;
        return "Give each rank more work between them, as with fewer ranks, or send them together.";
      case LargeMessages:
        if (cause_.packed)
          return "MPI packs on the rank's own core, so computing cannot hide it: pack by hand, or use larger "
                 "blocks.";
        if (report_.launch.localTcpBytes > 0) return kSharedMemoryAdvice;
        return "Move fewer bytes, or compute while they move.";
      case Pickling:
        return "Use the upper-case method, such as Send or Allreduce, on a buffer; or make fewer calls.";
      case LockContention: return "Do less while holding the lock, or take a shared one.";
      case Io: return ioAdvice();
      case Blocked: return "Remove the sleep, or the need for what it waits for.";
      case NoCore: return shortageAdvice(cause_.shortage);
      case PageFaults: return "Keep that memory and use it again, instead of allocating it anew.";
    }
    return "";
  }

  std::string ioAdvice() const {
    const bool isIndependent = model::isIndependentIo(report_[cause_.site].function);
    if (isIndependent && cause_.ranks.size() > 1 && cause_.calls >= kManyCalls)
      return "Use collective I/O, so that MPI can join the ranks' pieces.";
    if (2 * cause_.shareOfFormatting > 1) return "Write or read less often, or in a plain binary form.";
    return "Read or write less often and in larger pieces, or while the ranks compute.";
  }

  std::string io() const {
    const std::string formatting =
        cause_.shareOfFormatting < kLeastOfCause
            ? ""
            : fmt::format(" ({} of it formatting or compressing)", percentWords(cause_.shareOfFormatting));
    return spend((cause_.file.empty() ? "on file I/O" : "on I/O to or from " + cause_.file) + formatting +
                 (cause_.site != kNoSite ? calls() : inRoutine(",")));
  }

  std::string idleThreads() const {
    std::string why = "idle while one works";
    if (cause_.lock)
      why = cause_.lock->isInScript() ? "wait for Python's global lock"
                                      : "contend for a lock in " + routineWords(*cause_.lock);
    const bool isCalled = cause_.lock && !cause_.lock->isInScript() && cause_.code;
    return fmt::format("{} {} {} to threads that {}{}", who(), one_ ? "loses" : "lose", amount(), why,
                       isCalled ? ", called from " + routineWords(*cause_.code) : inRoutine(""));
  }

  std::string what() const { return whatWithoutOnset() + since(); }

  std::string whatWithoutOnset() const {
    using enum CauseKind;
    switch (cause_.kind) {
      case Imbalance: return imbalance();
      case ThreadImbalance: return idleThreads();
      case Creation: return spend("making and freeing communicators or windows" + calls());
      case Pickling: return spend("in mpi4py, pickling objects and moving them" + inRoutine(","));
      case Barrier:
        return who() + " have their work on different sides of a barrier, so they do it at different times";
      case Serialisation: return who() + " take turns: each works while another waits for its result";
      case NoProgress:
        return fmt::format("A transfer stalls for {} in all, until {} next {} MPI, in {}", amount(),
                           trace::rankList(cause_.ranks), one_ ? "calls" : "call",
                           callWords(report_[cause_.site]));
      case SmallMessages: return spend("on small messages" + calls());
      case LargeMessages:
        return spend((cause_.packed ? "packing and moving a non-contiguous datatype"
                                    : "moving the bytes of messages") +
                     calls());
      case LockContention:
        return fmt::format("A rank waits up to {} for a window's lock, which {} {} until {}", amount(),
                           trace::rankList(cause_.ranks), one_ ? "holds" : "hold",
                           callWords(report_[cause_.site]));
      case Io: return io();
      case Blocked: return spend("asleep or blocked outside MPI" + inRoutine(","));
      case NoCore: return spend("ready to run, but without a core" + shortageWords(cause_.shortage));
      case PageFaults: return spend("getting fresh memory from the kernel" + inRoutine(","));
    }
    return "";
  }

  std::string who() const { return "R" + trace::rankList(cause_.ranks).substr(1); }
  std::string spend(const std::string& how) const {
    return fmt::format("{} {} {} {}", who(), one_ ? "spends" : "each spend", amount(), how);
  }
  std::string amount() const { return timeWords(cause_.time); }

  bool beginsInSteps() const {
    return report_.steps && report_.diagnosis.inGaps == 0 &&
           (!cause_.since ||
            (*cause_.since >= report_.steps->starts.front() && *cause_.since < report_.steps->starts.back()));
  }
  // Since the cause began; 0 unless it comes in each.
  Time steps() const {
    // Ranks that run other code may have other steps before and after the onset.
    if (!beginsInSteps() || !cause_.liesInSteps || (cause_.since && !cause_.inCommonCode)) return 0;
    return static_cast<Time>(report_.steps->lengths.count -
                             (cause_.since ? report_.steps->numberAt(*cause_.since) : 0));
  }

  const ChiefRoutine* soleRoutine() const {
    return !cause_.routines.empty() && cause_.routines.front().share >= kNearlyAll ? &cause_.routines.front()
                                                                                   : nullptr;
  }

  std::string imbalance() const {
    const ChiefRoutine* const routine = soleRoutine();
    const Time late = routine != nullptr ? routine->time : cause_.time;
    Time others = routine != nullptr ? routine->othersTime : cause_.othersTime;
    std::string time = timeWords(late);
    if (steps() > 0) {
      const Time excess = (late - others) / steps();
      others /= static_cast<Time>(report_.steps->lengths.count);
      time = timeWords(others + excess) + " a step";
    }
    std::string where = routine != nullptr ? inRoutine("") : " computing";
    if (cause_.onDevice) where = " waiting for a device" + inRoutine("");
    if (cause_.routines.empty() && (cause_.site != kNoSite || cause_.from != kNoSite)) {
      const std::string region = fmt::format("between {} and {}", endWords(report_, cause_.from, true),
                                             endWords(report_, cause_.site, false));
      where +=
          cause_.shareOfSite < kNearlyAll ? " in several regions (above all " + region + ")" : " " + region;
    }
    const bool oneOther =
        cause_.lateChanges ? report_.ranks.size() == 2 : cause_.ranks.size() + 1 == report_.ranks.size();
    const std::string subject =
        cause_.lateChanges
            ? who() + (one_ ? " has" : " have") + " too much work at changing times. The late one spends"
            : who() + (one_ ? " spends" : " each spend");
    return fmt::format("{} {}{}, where the {} {}", subject, time, where,
                       oneOther ? "other spends" : "others spend", others > 0 ? timeWords(others) : "none");
  }

  std::string inRoutine(const char* before) const {
    const ChiefRoutine* const routine = soleRoutine();
    if (routine == nullptr) return "";
    const bool isAll = cause_.routines.size() == 1 || cause_.kind == CauseKind::Imbalance;
    return fmt::format("{} {}in {}", before, isAll ? "" : "mostly ", routineWords(routine->frame));
  }

  std::string chiefs() const {
    const bool isNamed = soleRoutine() != nullptr;
    std::vector<std::string> parts;
    for (const ChiefRoutine& routine : std::span(cause_.routines).subspan(isNamed ? 1 : 0))
      parts.push_back(fmt::format("{} {}in {}", percentWords(routine.share), parts.empty() ? "is " : "",
                                  routineWords(routine.frame)));
    if (parts.empty()) return "";
    const char* const whole = cause_.kind == CauseKind::Imbalance ? "the difference" : "that time";
    return fmt::format(" Of {}, {}{}.", whole, isNamed ? "another " : "", listWords(parts));
  }

  std::string calls() const {
    const bool knowsMessages = std::ranges::any_of(
        report_.profile.sites, [](const SiteProfile& site) { return site.messages.count > 0; });
    const std::string size =
        cause_.bytes < 0 || cause_.kind == CauseKind::Creation
            ? ""
            : fmt::format(", with {} a {}", bytesWords(cause_.bytes),
                          cause_.kind == CauseKind::Io || !knowsMessages ? "call" : "message");
    const std::string caller = cause_.caller ? ", from " + placeWords(*cause_.caller) : "";
    const std::string part =
        cause_.shareOfSite >= kNearlyAll
            ? ":"
            : fmt::format(", of which {} in", timeWords(std::llround(cause_.shareOfSite * cause_.time)));
    return fmt::format("{} {} of {}{}{}", part, countWords(cause_.calls, "call"),
                       callWords(report_[cause_.site]), caller, size);
  }

  std::string since() const {
    if (!cause_.since) return "";
    if (cause_.until)
      return fmt::format(", from {} until {} into the run", timeWords(*cause_.since - report_.scope.start),
                         timeWords(*cause_.until - report_.scope.start));
    if (beginsInSteps() && (cause_.liesInSteps || cause_.kind != CauseKind::Imbalance))
      return fmt::format(", since step {}", report_.steps->numberAt(*cause_.since));
    return fmt::format(", since {} into the run", timeWords(*cause_.since - report_.scope.start));
  }

  std::string waiters() const {
    if (cause_.waitSites.empty()) return "";
    std::vector<std::string> sites;
    for (const CallSiteId site : cause_.waitSites) sites.push_back(callWords(report_[site]));
    std::string subject = one_ || cause_.lateChanges ? "Others wait for it" : "Others wait for them";
    if (cause_.kind == CauseKind::Serialisation || cause_.kind == CauseKind::Barrier) subject = "They wait";
    if (cause_.kind == CauseKind::LockContention || cause_.kind == CauseKind::NoProgress)
      subject = "The wait is";
    return fmt::format(" {} in {}.", subject, listWords(sites));
  }

  std::string gainWords(Time gain) const { return percentWords(share(gain, report_.diagnosis.elapsed)); }

  const Results& report_;
  const RootCause& cause_;
  bool one_;
};

std::string suppositionWords(const Supposition& supposition) {
  const auto& [of, name, factor] = supposition;
  if (of == Supposition::Of::Routine) return fmt::format("{} took {:g} times as long", name, factor);
  return fmt::format("the {} were {:g} times what it was",
                     of == Supposition::Of::Latency ? "latency" : "bandwidth", factor);
}

// A rank records from its first call in a window, and may be in a long one when that opens.
std::string windowAdvice(const Results& report) {
  const analysis::Scope& scope = report.scope;
  trace::Time resumed = 0;
  for (const analysis::RankProfile& rank : report.profile.ranks) {
    if (rank.lastPause.begin <= scope.window.begin) resumed = std::max(resumed, rank.lastPause.end);
  }
  const trace::Time from = resumed - scope.start;
  if (!scope.options.from || from <= 0 || from >= *scope.options.from + report.elapsed()) return "";
  return fmt::format(" All ranks record from a later time on: try --from {}ms.", from / 1'000'000 + 1);
}

}  // namespace

const char* kindOf(const RootCause& cause) {
  constexpr std::array<const char*, kCauseKinds> kNames{
      "io",        "pickling",         "blocked",         "page_faults",
      "no_core",   "thread_imbalance", "lock_contention", "no_progress",
      "creation",  "small_messages",   "large_messages",  "serialisation",
      "imbalance", "serialisation"};
  if (cause.onDevice) return "device";
  if (cause.slowness.isSlowCore) return "slow_core";
  return cause.lock ? "thread_contention" : kNames.at(static_cast<std::size_t>(cause.kind));
}

std::string briefCauseWords(const Results& report, const RootCause& cause) {
  return CauseSentences(report, cause).brief();
}

std::string causeText(const Results& report, const RootCause& cause) {
  return CauseSentences(report, cause).text() + estimateWords(report);
}

std::string adviceFor(const Results& report, const RootCause& cause) {
  return CauseSentences(report, cause).advice();
}

std::vector<std::string> causeLines(const Results& report) {
  std::vector<std::string> lines;
  for (const RootCause& cause : report.diagnosis.causes)
    lines.push_back(causeText(report, cause) + " " + adviceFor(report, cause));
  return lines;
}

std::string noCauseWords(const Results& report) {
  if (!report.diagnosis.unknown && 2 * leastGainOf(report) > report.elapsed())
    return fmt::format("No cause is named, as {} is too short to tell one from chance.", subjectOf(report));
  if (!report.diagnosis.unknown) {
    const bool isEven = report.ranks.size() > 1 && report.diagnosis.loadBalance >= 1 - kLeastGain;
    return fmt::format(
        "{} known cause costs {} {:.0f}% of its time.{}{}", isEven ? "The ranks are balanced, and no" : "No",
        subjectOf(report), 100 * share(leastGainOf(report), report.elapsed()), estimateWords(report),
        report.sampled.ranks.empty() ? " Without samples, all time outside MPI counts as work." : "");
  }
  switch (*report.diagnosis.unknown) {
    case Undiagnosed::Unfinished:
      return "Causes are not looked for, as some rank got no further than the start.";
    case Undiagnosed::Failed: return "No known cause had slowed the job before that.";
    case Undiagnosed::SomeRanks: return "Causes are not looked for, as that takes all ranks.";
    case Undiagnosed::NoTime:
      return "Causes are not looked for, as no rank's main thread spent any time here.";
    case Undiagnosed::OtherThreads:
      return "Causes are not known, as they are found for one thread of each rank, and here others wait more "
             "in MPI; "
             "see what cost most.";
    case Undiagnosed::Unexplained:
      if (report.scope.job.isOutline)
        return fmt::format(
            "The samples do not explain why the mean rank spends {} of the time in MPI; "
            "'mpitap report' reads the calls too.",
            percentWords(report.diagnosis.shareInMpi));
      if (report.diagnosis.isEstimate())
        return fmt::format(
            "The totals do not explain why the mean rank spends {} of the time in MPI; record more of the "
            "run "
            "call by call.",
            percentWords(report.diagnosis.shareInMpi));
      return fmt::format(
          "No known cause explains why the mean rank spends {} of the time in MPI; see what cost most{}.",
          percentWords(report.diagnosis.shareInMpi),
          report.scope.filtersTime() ? ", or the report of the whole run" : "");
    case Undiagnosed::Unrecorded:
      if (report.scope.job.isOutline)
        return "Causes were not looked for: the calls are many and the samples few. 'mpitap report' finds "
               "them.";
      return "Causes are not looked for, as too much of the run was not recorded call by call." +
             windowAdvice(report);
  }
  return "";
}

std::string whatIfWords(const Results& report) {
  if (!report.whatIf) return "";
  std::vector<std::string> parts;
  for (const Supposition& supposition : report.scope.options.whatIf)
    parts.push_back(suppositionWords(supposition));
  const double change = share(*report.whatIf - report.diagnosis.elapsed, report.diagnosis.elapsed);
  return fmt::format("If {}, {} would take {}, which is {} {}.", listWords(parts), subjectOf(report),
                     timeWords(*report.whatIf), percentWords(std::abs(change)),
                     change > 0 ? "longer" : "shorter") +
         estimateWords(report) +
         (std::ranges::count(report.diagnosis.causes, CauseKind::NoCore, &RootCause::kind) > 0
              ? " That may be far off, since ranks lacked a core, which hides what calls cost."
              : "");
}

std::vector<std::string> stepWords(const Results& report) {
  if (!report.steps) return {};
  const Steps& steps = *report.steps;
  const bool hasGaps = report.diagnosis.inGaps > 0;
  std::vector<std::string> lines{
      fmt::format("{}, each ending at {} on rank {}: least {}, median {}, most {}",
                  countWords(steps.lengths.count, hasGaps ? "recorded step" : "step"),
                  callWords(report[steps.site]), steps.rank, timeWords(steps.lengths.least),
                  timeWords(steps.lengths.median), timeWords(steps.lengths.most))};
  const auto when = [&](Time time) { return timeWords(time - report.scope.start); };
  if (steps.change && hasGaps) {
    lines.push_back(fmt::format("by {} into the run, a step takes {} instead of {}", when(steps.change->time),
                                timeWords(steps.change->after), timeWords(steps.change->before)));
  } else if (steps.change) {
    lines.push_back(fmt::format("from step {} on, {} into the run, a step takes {} instead of {}",
                                steps.change->step, when(steps.change->time), timeWords(steps.change->after),
                                timeWords(steps.change->before)));
  }
  for (const auto& [step, span] : steps.outliers)
    lines.push_back(fmt::format("{}step {} stands out: it takes {}, from {} into the run",
                                hasGaps ? "recorded " : "", step, timeWords(span.length()),
                                when(span.begin)));
  return lines;
}

}  // namespace mpitap::report
