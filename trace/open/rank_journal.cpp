#include "trace/open/rank_journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iterator>
#include <map>

#include "journal/read/definitions_reader.h"
#include "journal/read/outline.h"
#include "journal/read/read_file.h"
#include "model/functions.h"
#include "support/outside_job/mail.h"

namespace mpitap::trace {
namespace {

namespace fs = std::filesystem;

// Ranks with any file in the folder.
std::vector<Rank> listRanks(const std::string& folder, std::error_code& error) {
  std::vector<Rank> ranks;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    Rank rank = -1;
    const char* const rest = std::from_chars(name.data(), name.data() + name.size(), rank).ptr;
    if (rank >= 0 && *rest == '.') ranks.push_back(rank);
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

// The ranks that this process is to read, of those that it sees. One that several see goes to the lowest of
// them, and to those who see the same as that one.
std::vector<Rank> shareOfRanks(const std::string& folder, support::WorkerGroup& processes) {
  std::error_code error;
  std::vector<Rank> seen = listRanks(folder, error);
  const auto views = support::allGather(processes, journal::hashBytes(std::as_bytes(std::span(seen))));
  const auto same = [&](std::size_t end) {
    return static_cast<std::size_t>(std::count(views.begin(), views.begin() + end, views[processes.index()]));
  };
  const std::size_t place = same(processes.index());
  const std::size_t sharers = same(views.size());
  const auto lists = support::allGather(processes, place == 0 ? seen : std::vector<Rank>());
  if (std::ranges::all_of(lists, &std::vector<Rank>::empty) && error)
    throw Unreadable(
        fmt::format("cannot read {}: {}; name the folder that 'mpitap run' wrote", folder, error.message()));
  for (std::size_t lower = 0; views[lower] != views[processes.index()]; ++lower)
    std::erase_if(seen, [&](Rank rank) { return std::ranges::binary_search(lists[lower], rank); });
  return {seen.begin() + seen.size() * place / sharers, seen.begin() + seen.size() * (place + 1) / sharers};
}

std::string ownersKey(const std::string& folder) {
  std::vector<std::uint8_t> bytes(4096);
  bytes.resize(journal::readAt(journal::jobKeyPath(folder), 0, bytes));
  std::string key(bytes.begin(), bytes.end());
  return key.erase(key.find_last_not_of("\r\n") + 1);
}

// Another user's spool is closed to this reader, and is then as good as one on another host.
std::string spoolToRead(const journal::Process& process) {
  constexpr const char* kHoldsNoFiles = "/dev/null";
  return process.spool.empty() || access(process.spool.c_str(), R_OK | X_OK) == 0 ? process.spool
                                                                                  : kHoldsNoFiles;
}

}  // namespace

std::optional<journal::Process> readProcess(const std::string& folder, Rank rank) {
  const std::string path = journal::definitionsPath(folder, rank);
  journal::DefinitionsReader reader(path);
  if (const auto version = reader.newerVersion()) {
    throw Unreadable(
        fmt::format("{} has format version {}, and this mpitap reads up to version {}; use a newer mpitap",
                    path, *version, journal::kFormatVersion));
  }
  while (auto definition = reader.next()) {
    auto* const process = std::get_if<journal::Process>(&*definition);
    if (process == nullptr) continue;
    if (process->rank != rank || rank < 0 || rank >= process->size) break;
    if (process->size > kMostRanks)
      throw Unreadable(fmt::format("{} tells of {} ranks; the limit is {}", path, process->size, kMostRanks));
    return std::move(*process);
  }
  return std::nullopt;
}

namespace {

Roster rosterOf(const std::string& folder, std::optional<Rank> onlyRank, support::WorkerGroup& processes) {
  const std::vector<Rank> share = onlyRank ? std::vector{*onlyRank} : shareOfRanks(folder, processes);
  std::vector<std::tuple<Rank, std::string, Rank>> own(
      share.size());  // with the job's key and size, or size 0
  support::onAllCores(share.size(), [&](std::size_t index) {
    const auto process = readProcess(folder, share[index]);
    own[index] = {share[index], process ? process->jobKey : "", process ? process->size : 0};
  });
  Roster roster;
  std::map<std::pair<std::string, Rank>, std::vector<Rank>> jobs;
  const auto found = support::allGather(processes, std::move(own));
  for (const auto& part : found) {
    for (const auto& [rank, key, size] : part)
      (size != 0 ? jobs[{key, size}] : roster.unreadable).push_back(rank);
  }
  if (jobs.empty()) {
    throw Unreadable(fmt::format("{} holds no {}journal; name the folder that 'mpitap run' wrote", folder,
                                 roster.unreadable.empty() ? "" : "readable "));
  }
  // The job that claimed the folder, or else the one with most journals in it.
  std::string owner = processes.leads() ? ownersKey(folder) : "";
  support::broadcast(processes, owner);
  const auto chosen = std::ranges::max_element(
      jobs, {}, [&](const auto& job) { return std::pair(job.first.first == owner, job.second.size()); });
  roster.size = chosen->first.second;
  roster.present = std::move(chosen->second);
  jobs.erase(chosen);
  for (const auto& job : jobs)
    roster.strangers.insert(roster.strangers.end(), job.second.begin(), job.second.end());
  std::ranges::sort(roster.present);
  std::ranges::sort(roster.unreadable);
  roster.readers.resize(roster.size);
  for (std::uint32_t process = 0; process < found.size(); ++process) {
    for (const auto& [rank, key, size] : found[process]) {
      if (rank < roster.size) roster.readers[rank] = process;
    }
  }
  return roster;
}

void addPart(Roster& whole, const Roster& part, const std::vector<std::string>& names, std::uint32_t index) {
  const auto refuse = [&](Rank other, const std::string& why) {
    throw Unreadable(fmt::format("{} and {} are not parts of one job: {}; to compare runs, use 'mpitap diff'",
                                 names[whole.parts[other]], names[index], why));
  };
  if (part.size != whole.size)
    refuse(whole.present[0], fmt::format("their jobs have {} and {} ranks", whole.size, part.size));
  for (const Rank rank : part.present) {
    if (std::ranges::binary_search(whole.present, rank)) refuse(rank, fmt::format("both hold rank {}", rank));
    whole.readers[rank] = part.readers[rank];
    whole.parts[rank] = index;
  }
  for (const auto list : {&Roster::present, &Roster::unreadable, &Roster::strangers}) {
    std::vector<Rank> both;
    std::ranges::set_union(whole.*list, part.*list, std::back_inserter(both));
    whole.*list = std::move(both);
  }
}

}  // namespace

Roster findJournals(const std::vector<std::string>& parts, std::optional<Rank> onlyRank,
                    support::WorkerGroup& processes) {
  Roster roster = rosterOf(journal::journalFolder(parts[0]), onlyRank, processes);
  roster.parts.resize(roster.size);
  for (std::uint32_t index = 1; index < parts.size(); ++index)
    addPart(roster, rosterOf(journal::journalFolder(parts[index]), onlyRank, processes), parts, index);
  return roster;
}

RankJournal::RankJournal(const std::string& folder, Rank rank) {
  journal::DefinitionsReader reader(journal::definitionsPath(folder, rank));
  const auto readOn = [&] {
    while (auto definition = reader.next()) {
      std::visit([&]<class Kind>(
                     Kind& value) { std::get<std::vector<Kind>>(definitions_).push_back(std::move(value)); },
                 *definition);
    }
  };
  readOn();
  if (all<journal::Process>().empty()) throw Unreadable(folder + " changed while it was read; try again");
  const std::string spool = spoolToRead(all<journal::Process>().front());
  reader.continueIn(spool);
  readOn();

  // Threads are numbered from 0, so those whose definitions are lost are found by their files.
  constexpr std::uint32_t kMostThreads = 1U << (64 - journal::kSerialBits);
  std::vector<std::uint32_t> defined;
  for (const journal::Thread& thread : all<journal::Thread>()) defined.push_back(thread.index);
  std::ranges::sort(defined);
  std::optional<std::uint64_t> token;
  if (!all<journal::Token>().empty()) token = all<journal::Token>().front().value;
  if (!token && !reader.damaged()) token = 0;
  for (std::uint32_t index = 0; index < kMostThreads;) {
    journal::ThreadSnapshot thread(folder, spool, rank, index, token);
    const auto next = std::ranges::upper_bound(defined, index);
    if (thread.exists() || std::ranges::binary_search(defined, index)) {
      const bool isCopy = thread.tail && thread.tail->copyState;
      threads.push_back({index, thread.bytes(), thread.eventsSize.has_value(), thread.tail.has_value(),
                         thread.tail && thread.tail->cutOff, thread.spoolSeen, thread.foreignSeen,
                         thread.newest.followDropped(),
                         thread.newest.lostOrder() || (thread.tail && thread.tail->pauseLostOrder),
                         thread.takeLive(), isCopy, isCopy ? *thread.tail->copyState : journal::CopyState{}});
      snapshots.push_back(std::move(thread));
      ++index;
    } else {
      index = next == defined.end() ? kMostThreads : *next;
    }
  }

  if (std::ranges::any_of(threads, &ThreadSummary::hasTail))
    sampleBytes = journal::fileSize(journal::samplesPath(folder, rank)).value_or(0);
  readOn();  // a running rank has defined all that its snapshots use
  version = reader.version();
  damaged = reader.damaged();
  unknown = reader.unknown();
  idLimit = reader.size() / sizeof(journal::FrameHeader) + 1024;
}

void RankJournal::reduceToOutline() {
  const auto& sites = all<journal::Site>();
  const auto siteThat = [&](model::Role role) {
    return std::ranges::find(
        sites, role, [](const journal::Site& site) { return model::functionInfo(site.function).role; });
  };
  const auto start = siteThat(model::Role::Start);
  const auto end = siteThat(model::Role::End);
  const auto& anchors = all<journal::Anchor>();
  if (start == sites.end() || end == sites.end() || threads.empty() || anchors.empty() ||
      all<journal::Launch>().empty() || all<journal::Surroundings>().empty() ||
      all<journal::Surroundings>().back().time == 0)
    throw Unreadable("there was no time to read the calls");
  // The thread that has recorded most stands for the rank.
  const auto busiest = std::ranges::max_element(threads, {}, &ThreadSummary::bytes);
  snapshots = {snapshots[busiest - threads.begin()]};
  threads = {ThreadSummary{.index = busiest->index, .hasEvents = true}};
  journal::replaceByOutline(snapshots.front(),
                            {{start->id, anchors.front().ticks, all<journal::Launch>().front().time},
                             {end->id, all<journal::Surroundings>().back().time, anchors.back().ticks}});
}

}  // namespace mpitap::trace
