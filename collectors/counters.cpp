#include "collectors/counters.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "collectors/counters/kernel_events.h"
#include "collectors/counters/kernel_group.h"
#include "collectors/counters/named_sets.h"
#include "collectors/counters/papi_events.h"
#include "collectors/sampling/thread_status.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

constexpr const char* kWhereToLook = "; 'mpitap counters' lists those that work";

// Each has a group of its own, so that software events go on if the hardware is taken away.
constexpr CounterSource kKernelSoftware{-1, CounterSource::Thread};
constexpr CounterSource kKernelHardware{-2, CounterSource::Thread};

// PAPI knows best what its presets mean on a processor, and can read the calling thread's hardware without a
// system call. But it counts on only one kind of core.
FoundEvent findEvent(const std::string& name, int tid) {
  const KernelEvent kind = kernelEventOf(name);
  if (kind == KernelEvent::Software) return {kKernelSoftware};
  if (kind == KernelEvent::Hardware && (tid != kCallingThread || !kindsOfCore().empty()))
    return {kKernelHardware};
  const FoundEvent event = findPapiEvent(name);
  return kind == KernelEvent::Hardware && !event.whyNot.empty() ? FoundEvent{kKernelHardware} : event;
}

std::string complaintAboutEvent(const std::string& name, const std::string& why) {
  return "counter " + name + " is left out: " + why + kWhereToLook;
}

}  // namespace

// Our events would keep the program from starting its own.
const std::string& whyNoCounters() {
  static const std::string& why = *new std::string(programHasPapi() ? "the program uses PAPI itself" : "");
  return why;
}

std::string CounterSet::add(const std::string& name, int tid) {
  std::size_t count = 0;
  for (const Group& group : groups_) {
    if (std::ranges::count(group.names, name) > 0) return {};
    count += group.names.size();
  }
  if (count == journal::kMaxCounters) return "a trace has at most " + std::to_string(count) + " counters";
  const auto [source, whyNot] = findEvent(name, tid);
  if (!whyNot.empty()) return whyNot;
  auto group = std::ranges::find(groups_, source, &Group::source);
  if (group == groups_.end())
    group = groups_.insert(group, {source, source.id < 0 ? newKernelGroup(tid) : newPapiGroup(source, tid)});
  std::string failure = group->events->add(name);
  if (failure.empty()) group->names.push_back(name);
  return failure;
}

CounterSet::CounterSet(const std::vector<std::string>& wanted, std::vector<std::string>& complaints,
                       int tid) {
  if (!whyNoCounters().empty()) return;
  const auto addOne = [&](const std::string& name) { return add(name, tid); };
  for (const std::string& name : wanted) {
    if (const NamedSet* const set = findNamedSet(name)) {
      if (const std::string lack = addMembers(*set, addOne); !lack.empty())
        complaints.push_back(lack + kWhereToLook);
    } else if (const std::string why = addOne(name); !why.empty()) {
      complaints.push_back(complaintAboutEvent(name, why));
    }
  }
  start(complaints);
}

void CounterSet::start(std::vector<std::string>& complaints) {
  for (Group& group : groups_) {
    const std::string why = group.names.empty() ? "" : group.events->start();
    for (const std::string& name : group.names) {
      if (!why.empty()) {
        complaints.push_back(complaintAboutEvent(name, why));
        continue;
      }
      group.bits |= 1U << names_.size();
      names_.push_back(name);
    }
    // A preset may be the difference of two events, which can dip for a moment.
    if (group.source.scope != CounterSource::Thread) doubted_ |= group.bits;
  }
  std::erase_if(groups_, [](const Group& group) { return group.bits == 0; });
}

CounterSet::~CounterSet() = default;

void CounterSet::noticeFalls() {
  for (std::size_t index = 0; index < names_.size(); ++index) {
    if (values_[index] < earlier_[index]) troubles_.fallen |= doubted_ & 1U << index;
    earlier_[index] = values_[index];
  }
}

std::vector<std::string> CounterSet::namesOf(std::uint32_t bits) const {
  std::vector<std::string> some;
  for (std::size_t index = 0; index < names_.size(); ++index) {
    if ((bits >> index & 1U) != 0) some.push_back(names_[index]);
  }
  return some;
}

std::string warningAboutKindsOfCore(const std::vector<std::string>& working) {
  std::vector<std::string> partial;
  for (const std::string& name : kindsOfCore().empty() ? std::vector<std::string>() : working) {
    const CounterSource source = findEvent(name, kCallingThread).source;
    if (source.id >= 0 && source.scope == CounterSource::Thread) partial.push_back(name);
  }
  if (partial.empty()) return {};
  return "this processor has several kinds of core, and PAPI counts " + support::joined(partial, ", ") +
         " on only one; the counts are too low unless the ranks are bound to that kind";
}

// PAPI's other components keep descriptors open, which the sampling thread does not share.
SampledCounters chooseForSamples(const std::vector<std::string>& working) {
  SampledCounters chosen;
  for (const std::string& name : working) {
    const CounterSource::Scope scope = findEvent(name, ownTid()).source.scope;
    if (scope == CounterSource::Thread) chosen.ofThread.push_back(name);
    if (scope == CounterSource::Program) chosen.ofProgram.push_back(name);
  }
  std::vector<std::string> leftToTheCaller;
  chosen.ofThread = CounterSet(chosen.ofThread, leftToTheCaller, ownTid()).names();
  return chosen;
}

CounterList listCounters() {
  CounterList list;
  if (!whyNoCounters().empty()) return list;
  for (const NamedSet& set : namedSets()) {
    const std::vector<std::string> names = CounterSet({set.name}, list.remarks).names();
    if (!names.empty()) list.working.push_back({set.name, "A set: " + support::joined(names, ", ")});
  }
  for (std::string& remark : list.remarks) remark.resize(std::min(remark.size(), remark.find(kWhereToLook)));
  std::vector<CounterInfo> known = kernelEvents();
  std::ranges::move(papiEvents(list.remarks), std::back_inserter(known));
  std::set<std::string> tried;
  for (const CounterInfo& event : known) {
    std::vector<std::string> complaints;
    if (tried.insert(event.name).second && !CounterSet({event.name}, complaints).names().empty())
      list.working.push_back(event);
  }
  if (const std::string why = newKernelGroup(kCallingThread)->add(known[0].name); !why.empty())
    list.remarks.push_back("the kernel's events are off: " + why);
  return list;
}

}  // namespace mpitap::collectors
