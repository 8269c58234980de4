#include "analysis/detail/worst.h"

#include "support/outside_job/mail.h"

namespace mpitap::analysis {
namespace {

std::vector<Activity> activitiesOf(CauseKind kind) {
  switch (kind) {
    case CauseKind::Io: return {Activity::FileIo, Activity::Formatting};
    case CauseKind::Pickling: return {Activity::Pickling};
    case CauseKind::Blocked: return {Activity::Asleep, Activity::Blocked, Activity::LockBlocked};
    case CauseKind::PageFaults: return {Activity::PageFaults};
    case CauseKind::NoCore: return {Activity::NoCore};
    default: return {};
  }
}

}  // namespace

void Worst::gather(support::WorkerGroup& workers) {
  std::vector<std::pair<Subject, Instance>> own(instances_.begin(), instances_.end());
  for (const auto& part : support::gather(workers, std::move(own))) {
    for (const auto& [subject, instance] : part) offer(subject, instance);
  }
}

std::optional<Instance> Worst::of(const Subject& subject) const {
  const auto found = instances_.find(subject);
  if (found == instances_.end() || found->second.span.length() == 0) return std::nullopt;
  return found->second;
}

std::optional<Instance> Worst::among(const std::vector<Subject>& subjects) const {
  std::optional<Instance> worst;
  for (const Subject& subject : subjects) {
    if (const auto found = of(subject); found && (!worst || found->isWorseThan(*worst))) worst = found;
  }
  return worst;
}

// A cause that takes time leads to that time, and one that makes others wait leads to such a wait.
std::optional<Instance> Worst::of(const RootCause& cause) const {
  using enum CauseKind;
  if (cause.kind == SmallMessages || cause.kind == LargeMessages || cause.kind == Creation ||
      (cause.kind == Io && cause.site != kNoSite))
    return of(Subject::transfer(cause.site));
  std::vector<Subject> itself;
  std::vector<Subject> waits;
  std::vector<Subject> passes;
  for (const Rank rank : cause.ranks) {
    for (const Activity activity : activitiesOf(cause.kind))
      itself.push_back(Subject::activity(rank, activity));
    for (const CallSiteId site : cause.waitSites) waits.push_back(Subject::waitFor(rank, site));
    passes.push_back(Subject::rank(rank));
  }
  if (cause.kind == ThreadImbalance && cause.code) itself = {Subject::routine(*cause.code)};
  if (!itself.empty()) return among(itself);
  const std::optional<Instance> wait = among(waits);
  return wait || cause.kind != Imbalance ? wait : among(passes);
}

}  // namespace mpitap::analysis
