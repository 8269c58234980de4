#include "replay/simgrid/platform.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <random>

#include "replay/simgrid/units.h"
#include "support/outside_job/output_file.h"
#include "trace/matching.h"

namespace mpitap::replay {
namespace {

using trace::Rank;
using trace::Time;

// Transfers and their times. Each power of two of size keeps a bounded, fair sample.
class Timings {
 public:
  void add(std::uint64_t bytes, Time time) {
    Bucket& bucket = buckets_[std::bit_width(bytes)];
    const Sample sample{static_cast<double>(bytes), static_cast<double>(std::max<Time>(time, 1)) * 1e-9};
    const std::uint64_t slot = random_() % ++bucket.count;
    if (bucket.samples.size() < kKept) {
      bucket.samples.push_back(sample);
    } else if (slot < kKept) {
      bucket.samples[slot] = sample;
    }
  }

  NetworkLink fit() {
    std::vector<model::TypicalTransfer> typical;
    for (Bucket& bucket : buckets_) {
      if (bucket.count > 0)
        typical.push_back(
            {median(bucket.samples, &Sample::bytes), median(bucket.samples, &Sample::seconds), bucket.count});
    }
    return model::fitLink(typical);
  }

 private:
  static constexpr std::size_t kKept = 1001;

  struct Sample {
    double bytes;
    double seconds;
  };
  struct Bucket {
    std::uint64_t count = 0;
    std::vector<Sample> samples;
  };

  static double median(std::vector<Sample>& samples, double Sample::*field) {
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::ranges::nth_element(samples, middle, {}, field);
    return (*middle).*field;
  }

  std::array<Bucket, 65> buckets_;
  std::mt19937_64 random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a trace always gives the same fit
};

// Times a message from when both its ends have started until it is received, as SimGrid does. A message
// counts only if its receiver spent that time in MPI, and it was the last to start of those that a call
// completed.
class Stopwatch {
 public:
  Stopwatch(const trace::Job& job, const Platform& platform)
      : job_(job), platform_(platform), ranks_(job.processes.size()) {}

  void run() {
    support::WorkerGroup alone;
    trace::Slices slices(job_, alone);
    trace::Matching matching(slices);
    while (matching.next()) {
      for (std::size_t index = 0; index < slices.size(); ++index) {
        slices[index].forEachCall([&](const trace::Call& call, std::span<const trace::Entry> entries) {
          take(slices[index], call, entries,
               [&](std::uint32_t receive) { return matching.sendOf(index, receive); });
        });
      }
      matching.forEachCollective([&](const auto& instance) {
        if (instance.finished) take(instance);
      });
    }
  }

  // Collectives stand in for a job that sent no messages.
  NetworkLink fit(bool betweenHosts) {
    const NetworkLink link = messages_[betweenHosts ? 1 : 0].fit();
    return link.timed > 0 ? link : collectives_[betweenHosts ? 1 : 0].fit();
  }

 private:
  // A rank's latest intervals outside MPI.
  struct State {
    int depth = 0;
    Time left = 0;
    Time forgotten = 0;  // the end of those before them
    std::deque<trace::Span> outside;

    // Whether it spent at most a quarter of the span there.
    bool stayedInMpi(trace::Span span) const {
      Time away = 0;
      for (auto gap = outside.rbegin(); gap != outside.rend() && gap->end > span.begin; ++gap)
        away += span.overlap(*gap);
      return span.begin >= forgotten && 4 * away <= span.length();
    }
  };

  void take(const trace::RankTables& tables, const trace::Call& call, std::span<const trace::Entry> entries,
            const auto& sendOf) {
    constexpr std::size_t kRemembered = 256;
    State& state = ranks_[tables.rank];
    if (call.has(trace::Call::kBegins) && state.depth++ == 0) {
      state.outside.push_back({state.left, call.enter});
      if (state.outside.size() > kRemembered) {
        state.forgotten = state.outside.front().end;
        state.outside.pop_front();
      }
    }
    if (!call.has(trace::Call::kEnds)) return;
    --state.depth;
    state.left = call.leave;
    const trace::MessageEnd* last = nullptr;
    Time started = 0;
    for (const trace::Entry entry : entries) {
      const trace::Moment* const send =
          entry.kind() == trace::Entry::kReceiveEnds ? sendOf(entry.row()) : nullptr;
      if (send == nullptr) continue;
      const trace::MessageEnd& receive = tables.receives[entry.row()];
      if (receive.state != trace::State::Completed || receive.peer == tables.rank ||
          std::max(send->time, receive.started) < started)
        continue;
      last = &receive;
      started = std::max(send->time, receive.started);
    }
    if (last != nullptr && state.stayedInMpi({started, std::max(started, call.leave)}))
      messages_[sameHost(last->peer, tables.rank) ? 0 : 1].add(last->bytes, call.leave - started);
  }

  // The last member to enter a reduction or a barrier waits for nothing but its rounds of messages.
  void take(const trace::CollectiveInstance<trace::NoStamp>& instance) {
    const trace::Communicator& communicator = job_.communicators[instance.communicator];
    const trace::Group& members = job_.groups[communicator.group];
    if (instance.of.on != trace::ObjectKind::Communicator || communicator.otherGroup || members.size() < 2 ||
        instance.arrivals.size() < members.size())
      return;
    const auto& last = instance.arrivals.back();
    const auto departure = std::ranges::find_if(
        instance.departures, [&](const auto& one) { return one.rank == last.rank && one.completed; });
    if ((last.kind != trace::CollectiveKind::Allreduce && last.kind != trace::CollectiveKind::Barrier) ||
        last.request || departure == instance.departures.end())
      return;
    const bool local = std::ranges::all_of(members, [&](Rank member) { return sameHost(member, last.rank); });
    collectives_[local ? 0 : 1].add(last.block, (departure->time - last.start.time) /
                                                    static_cast<Time>(std::bit_width(members.size() - 1)));
  }

  bool sameHost(Rank one, Rank other) const {
    return platform_.hostOfRank[one] == platform_.hostOfRank[other];
  }

  const trace::Job& job_;
  const Platform& platform_;
  std::vector<State> ranks_;
  std::array<Timings, 2> messages_;  // within a host, and between hosts
  std::array<Timings, 2> collectives_;
};

void remarkOnLink(const NetworkLink& link, std::string_view where, std::vector<std::string>& remarks) {
  if (link.separated) return;
  const std::string_view why = link.timed == 0 ? "no transfer could be timed"
                                               : "the timed transfers do not tell latency from bandwidth";
  remarks.push_back(fmt::format("{} {}: {} and {} are {}", why, where, timeText(link.latency),
                                bandwidthText(link.bandwidth),
                                link.timed == 0 ? "a guess" : "one pair that fits"));
}

std::string platformXml(const Platform& platform) {
  std::vector<int> cores(platform.hostNames.size());
  for (const std::uint32_t host : platform.hostOfRank) ++cores[host];
  std::string names;
  for (std::size_t host = 0; host < platform.hostNames.size(); ++host) {
    std::string name = platform.hostNames[host];
    std::ranges::replace_if(
        name, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
    while (name.find("--") != std::string::npos) name[name.find("--")] = '_';  // would end the comment
    names += fmt::format("  <!-- host{} was {} -->\n", host, name);
  }
  // A message between hosts crosses two links.
  return fmt::format(R"(<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Written by mpitap. The links are fitted to the trace, so SimGrid's own corrections are off. -->
<platform version="4.1">
  <config>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="network/crosstraffic" value="0"/>
    <prop id="network/TCP-gamma" value="1e18"/>
  </config>
{}  <cluster id="job" prefix="host" suffix="" radical="0-{}" core="{}" speed="{}f"
           lat="{:.6g}s" bw="{:.6g}Bps" sharing_policy="SPLITDUPLEX"
           loopback_lat="{:.6g}s" loopback_bw="{:.6g}Bps"/>
</platform>
)",
                     names, cores.size() - 1, std::ranges::max(cores), platform.speed,
                     platform.betweenHosts.latency / 2, platform.betweenHosts.bandwidth,
                     platform.withinHost.latency, platform.withinHost.bandwidth);
}

}  // namespace

Platform fitPlatform(const trace::Job& job, double speed) {
  Platform platform{.speed = speed};
  absl::flat_hash_map<std::string, std::uint32_t> numbers;
  for (const trace::Process& process : job.processes) {
    const auto [entry, added] = numbers.try_emplace(process.host, platform.hostNames.size());
    if (added) platform.hostNames.push_back(process.host);
    platform.hostOfRank.push_back(entry->second);
  }
  Stopwatch stopwatch(job, platform);
  stopwatch.run();
  platform.withinHost = stopwatch.fit(false);
  platform.betweenHosts = stopwatch.fit(true);
  return platform;
}

void remarkOnFit(const Platform& platform, std::vector<std::string>& remarks) {
  const std::size_t hosts = platform.hostNames.size();
  if (hosts < platform.hostOfRank.size()) remarkOnLink(platform.withinHost, "within a host", remarks);
  if (hosts > 1) remarkOnLink(platform.betweenHosts, "between hosts", remarks);
}

void writePlatform(const Platform& platform, const std::filesystem::path& folder) {
  support::OutputFile xml(folder / kPlatformFile);
  xml.write(platformXml(platform));
  xml.close();
  support::OutputFile hosts(folder / kHostFile);
  for (const std::uint32_t host : platform.hostOfRank) hosts.write(fmt::format("host{}\n", host));
  hosts.close();
}

}  // namespace mpitap::replay
