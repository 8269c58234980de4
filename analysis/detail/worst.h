// The worst instance of each thing that a report sums up, so that a page can lead to it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/causes/causes.h"
#include "analysis/sampled/routines.h"
#include "analysis/waits/wait_table.h"
#include "support/in_job/hashing.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {

class Subject {
 public:
  Subject() = default;  // has no instances

  // The longest call.
  static Subject site(CallSiteId id) { return {About::Site, id}; }
  static Subject callPath(CallPathId id) { return {About::CallPath, id}; }
  static Subject function(const std::string& name) { return {About::Function, keyOf(name)}; }
  // The longest part of a call that was no wait.
  static Subject transfer(CallSiteId id) { return {About::Transfer, id}; }
  // The longest call or run of samples that used it.
  static Subject file(const std::string& path) { return {About::File, keyOf(path)}; }
  // The longest time between calls.
  static Subject region(CallSiteId from, CallSiteId to) { return {About::Region, from, to}; }
  static Subject regionOnPath(CallSiteId from, CallSiteId to) { return {About::OnPath, from, to}; }
  static Subject rank(Rank rank) { return {About::OfRank, std::uint64_t(rank)}; }
  // The longest wait.
  static Subject wait(WaitKind kind, CallSiteId site, CallSiteId causeSite) {
    return {About::Wait, std::uint64_t{site} * kWaitKinds + static_cast<std::size_t>(kind), causeSite};
  }
  static Subject waitFor(Rank cause, CallSiteId site) { return {About::WaitFor, std::uint64_t(cause), site}; }
  // The message that took longest from its send to its receive.
  static Subject pair(Rank from, Rank to) { return {About::Pair, std::uint64_t(from), std::uint64_t(to)}; }
  static Subject size(std::size_t bitWidth) { return {About::Size, bitWidth}; }
  // The longest visit.
  static Subject phase(std::uint32_t id) { return {About::Phase, id}; }
  // The longest run of samples.
  static Subject routine(const trace::Frame& frame) {
    return {About::Routine, keyOf(frame.symbol) + frame.entry, keyOf(std::get<1>(routineNameOf(frame)))};
  }
  static Subject activity(Rank rank, Activity what) {
    return {About::Doing, std::uint64_t(rank), static_cast<std::uint64_t>(what)};
  }

  bool operator==(const Subject&) const = default;
  std::size_t slot(int bits) const {
    return support::slotOf((one_ << 24) + (other_ << 4) + static_cast<std::uint64_t>(about_), bits);
  }
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Subject& subject) {
    return Hash::combine(std::move(hash), subject.about_, subject.one_, subject.other_);
  }

 private:
  // clang-format off
  enum class About : std::uint8_t {
    Nothing, Site, CallPath, Function, File, Region, OnPath, OfRank, Wait, WaitFor, Pair, Size, Phase,
    Routine, Doing, Transfer,
  };
  // clang-format on

  Subject(About about, std::uint64_t one, std::uint64_t other = 0)
      : about_(about), one_(one), other_(other) {}
  static std::uint64_t keyOf(const std::string& text) { return std::hash<std::string>()(text); }

  About about_ = About::Nothing;
  std::uint64_t one_ = 0;
  std::uint64_t other_ = 0;
};

struct Instance {
  // Each with what `what` is. All but a call are stretches of time, which may have calls in them.
  enum class Kind : std::uint8_t {
    Call,
    Pass,      // the site before it, in the upper half, and the site after it
    Visit,     // the phase
    Routine,   // the SampleKey of a typical sample
    Activity,  // likewise
  };

  Span span;
  Time instant = 0;  // in the call that tells of it
  LocationId location = 0;
  LocationId other = 0;  // the cause or the sender; or else `location`
  Kind kind = Kind::Call;
  bool ofOtherThread = false;  // the samples are of a thread that has no row of its own
  std::uint64_t what = 0;

  static Instance of(LocationId location, Span span, Kind kind = Kind::Call, std::uint64_t what = 0) {
    return {span, span.begin, location, location, kind, false, what};
  }
  static Instance ofPass(LocationId location, Span span, CallSiteId from, CallSiteId to) {
    return of(location, span, Kind::Pass, std::uint64_t{from} << 32 | to);
  }
  std::pair<CallSiteId, CallSiteId> endsOfPass() const { return {what >> 32, static_cast<CallSiteId>(what)}; }

  // Ties go to the earlier, so that the order of finding does not matter.
  bool isWorseThan(const Instance& rival) const {
    if (span.length() != rival.span.length()) return span.length() > rival.span.length();
    return std::tie(span.begin, location, other) < std::tie(rival.span.begin, rival.location, rival.other);
  }
};

class Worst {
 public:
  void offer(const Subject& subject, const Instance& instance) {
    Instance& known = instances_[subject];
    if (instance.isWorseThan(known)) known = instance;
    recent_[subject.slot(kRecentBits)] = {subject, known.span.length()};
  }
  // A quick test, which nearly all instances fail.
  [[gnu::always_inline]] bool mayBeWorst(const Subject& subject, Time length) const {
    const auto& [recent, longest] = recent_[subject.slot(kRecentBits)];
    return length >= longest || recent != subject;
  }
  // All workers call it. The leader gets all theirs.
  void gather(support::WorkerGroup& workers);

  std::optional<Instance> of(const Subject& subject) const;
  std::optional<Instance> among(const std::vector<Subject>& subjects) const;
  std::optional<Instance> of(const RootCause& cause) const;

 private:
  static constexpr int kRecentBits = 10;

  absl::flat_hash_map<Subject, Instance> instances_;
  std::vector<std::pair<Subject, Time>> recent_{std::size_t{1} << kRecentBits};  // each with its longest
};

}  // namespace mpitap::analysis
