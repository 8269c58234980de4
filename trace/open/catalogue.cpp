#include "trace/open/catalogue.h"

#include <algorithm>
#include <optional>

namespace mpitap::trace {
namespace {

// A few bytes can spell a million members, so all groups together have a limit.
constexpr std::uint64_t kMostMembers = 1 << 26;

// The key's id. A new key gets the index of `make()`, appended to `list`.
template <class Ids, class List>
std::uint32_t intern(Ids& ids, typename Ids::key_type key, List& list, const auto& make) {
  const auto [entry, added] = ids.try_emplace(std::move(key), list.size());
  if (added) list.push_back(make());
  return entry->second;
}

// The rank's definitions of one kind by their ids, with null for an id that has none.
template <class Kind>
std::vector<const Kind*> byId(const RankJournal& journal) {
  std::vector<const Kind*> table;
  for (const Kind& definition : journal.all<Kind>()) {
    if (definition.id >= journal.idLimit) continue;
    table.resize(std::max<std::size_t>(table.size(), definition.id + std::size_t{1}));
    table[definition.id] = &definition;
  }
  return table;
}

template <class Kind>
std::vector<std::uint32_t> translated(const std::vector<const Kind*>& table, const auto& idOf) {
  std::vector<std::uint32_t> ids;
  ids.reserve(table.size());
  for (const Kind* definition : table) ids.push_back(definition != nullptr ? idOf(*definition) : kUndefined);
  return ids;
}

template <class Value>
Value lookUp(const std::vector<Value>& table, std::size_t index, Value otherwise) {
  return index < table.size() ? table[index] : otherwise;
}

// Nothing unless the members are distinct ranks of the job, or foreign.
std::optional<Group> expand(const std::vector<journal::RankRun>& runs, Rank ranks) {
  Group group;
  for (const journal::RankRun& run : runs) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const std::int64_t member = run.first + i * run.stride;
      if (member < journal::kForeign || member >= ranks) return std::nullopt;
      group.push_back(member == journal::kForeign ? kForeignRank : static_cast<Rank>(member));
    }
  }
  Group sorted = group;
  std::erase(sorted, kForeignRank);
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) return std::nullopt;
  return group;
}

bool hasMember(const journal::Group& group, Rank rank) {
  return std::ranges::any_of(group.members, [rank](const journal::RankRun& run) {
    const std::int64_t distance = std::int64_t{rank} - run.first;
    const std::int64_t steps = run.stride == 0 ? 0 : distance / run.stride;
    return steps >= 0 && steps < run.count && steps * run.stride == distance;
  });
}

}  // namespace

struct Catalogue::Adding {
  Rank rank;
  const RankJournal& journal;
  RankSource& source;
  std::vector<std::uint32_t> ownGroups;  // as source.groups, but only those that hold this rank

  const Object* communicator(journal::ObjectId id) const {
    const bool known = id < source.objects.size() && source.objects[id].id != kUndefined;
    return known && source.objects[id].kind == ObjectKind::Communicator ? &source.objects[id] : nullptr;
  }
};

Catalogue::Catalogue(Job& job, Job::Sources& sources) : job_(job), sources_(sources) {
  const auto ranks = static_cast<std::uint32_t>(job.ranks());
  job.communicators.push_back(
      {.group = groupId({{0, ranks, ranks == 1 ? 0 : 1}}), .identity = journal::kWorldIdentity});
  communicators_[journal::kWorldIdentity] = kWorld;
}

void Catalogue::add(Rank rank, const RankJournal& journal, RankSource& source) {
  Adding adding{rank, journal, source};
  addSites(adding);
  addLiveStates(adding);
  const auto groups = byId<journal::Group>(journal);
  source.groups = translated(groups, [this](const journal::Group& group) { return groupId(group.members); });
  adding.ownGroups = translated(groups, [&](const journal::Group& group) {
    return hasMember(group, rank) ? source.groups[group.id] : kUndefined;
  });
  addObjects(adding);
  addNames(adding);
  addTopologies(adding);
  source.phases = translated(byId<journal::Phase>(journal), [this](const journal::Phase& phase) {
    return intern(phases_, phase.name, job_.phases, [&] { return phase.name; });
  });
  for (const journal::NotACount& reading : journal.all<journal::NotACount>()) notCounts_.insert(reading.name);
  const auto& counters = journal.all<journal::Counters>();
  if (counters.empty() || counters.back().names.size() > journal::kMaxCounters) return;
  recordedCounters_.resize(job_.ranks());
  for (const std::string& name : counters.back().names)
    recordedCounters_[rank].push_back(intern(counters_, name, counterNames_, [&] { return name; }));
}

void Catalogue::addCounters() {
  job_.notCounts.assign(notCounts_.begin(), notCounts_.end());
  Ids<std::string> kept;
  for (std::size_t rank = 0; rank < recordedCounters_.size(); ++rank) {
    RankSource* const source = sources_.ranks[rank].get();
    if (source == nullptr) continue;
    source->recordedCounters = recordedCounters_[rank].size();
    for (std::size_t place = 0; place < source->recordedCounters; ++place) {
      const std::string& name = counterNames_[recordedCounters_[rank][place]];
      if (notCounts_.contains(name)) continue;
      source->keptCounters.push_back(place);
      job_.processes[rank].counters.push_back(intern(kept, name, job_.counters, [&] { return name; }));
    }
  }
}

SiteId Catalogue::siteId(const std::string& function, std::vector<std::uint32_t> frames) {
  const std::uint32_t functionId = intern(functions_, function, job_.functions, [&] { return function; });
  return intern(sites_, {functionId, frames}, job_.sites, [&] {
    return Site{functionId, std::move(frames)};
  });
}

void Catalogue::addSites(Adding& adding) {
  const auto modules =
      translated(byId<journal::Module>(adding.journal), [this](const journal::Module& module) {
        // Hosts may have their own copies of one build.
        const std::int64_t modified = module.buildId.empty() ? module.modifiedNs : 0;
        return intern(modules_, {module.path, module.buildId, module.fileSize, modified}, paths_.modules,
                      [&] { return module; });
      });
  const auto scripts =
      translated(byId<journal::ScriptFrame>(adding.journal), [this](const journal::ScriptFrame& frame) {
        return intern(scripts_, {frame.function, frame.file, frame.line, frame.instruction}, paths_.frames,
                      [&] {
                        paths_.scripts.push_back(frame);
                        return RawPaths::Frame{kUndefined, frame.instruction,
                                               static_cast<std::uint32_t>(paths_.scripts.size() - 1)};
                      });
      });
  RankSource& source = adding.source;
  source.sites = translated(byId<journal::Site>(adding.journal), [&](const journal::Site& site) {
    std::vector<std::uint32_t> frames;
    for (const journal::Frame& frame : site.frames) {
      if (frame.module == journal::kScriptModule &&
          lookUp(scripts, frame.address, kUndefined) != kUndefined) {
        frames.push_back(scripts[frame.address]);
        continue;
      }
      const RawPaths::Frame raw{lookUp(modules, frame.module, kUndefined), frame.address};
      frames.push_back(intern(frames_, {raw.module, raw.address}, paths_.frames, [&] { return raw; }));
    }
    if (!frames.empty()) paths_.calls.emplace(frames.front(), site.function);
    return siteId(site.function, std::move(frames));
  });
  // A file that was cut between two frames looks whole, but for its missing end.
  const bool closed = job_.processes[adding.rank].ending != Ending::Unfinished;
  if (adding.journal.damaged || !closed || std::ranges::count(source.sites, kUndefined) != 0) {
    source.unknownSite = siteId(kUnknownFunction, {});
    std::ranges::replace(source.sites, kUndefined, source.unknownSite);
  }
}

void Catalogue::addLiveStates(Adding& adding) {
  RankSource& source = adding.source;
  source.version = adding.journal.version;
  for (const RankJournal::ThreadSummary& thread : adding.journal.threads) {
    journal::LivePosition& position = source.live.emplace_back(thread.live).position;
    if (position.state == journal::LivePosition::AsRecorded) continue;
    position.site = lookUp(source.sites, position.site, source.unknownSite);
    if (position.site == source.unknownSite) position.site = siteId(position.function.data(), {});
  }
}

std::uint32_t Catalogue::groupId(const std::vector<journal::RankRun>& runs) {
  std::vector<std::int64_t> key;
  std::uint64_t size = 0;
  for (const journal::RankRun& run : runs) {
    key.insert(key.end(), {run.first, run.count, run.stride});
    size += run.count;
  }
  const auto [entry, added] = groups_.try_emplace(std::move(key), kUndefined);
  if (added && size <= kMostRanks && members_ + size <= kMostMembers) {
    members_ += size;
    if (auto group = expand(runs, job_.ranks())) {
      entry->second = static_cast<std::uint32_t>(job_.groups.size());
      job_.groups.push_back(std::move(*group));
    }
  }
  return entry->second;
}

void Catalogue::addObjects(Adding& adding) {
  const auto communicators = byId<journal::Communicator>(adding.journal);
  const auto windows = byId<journal::Window>(adding.journal);
  const auto files = byId<journal::File>(adding.journal);
  auto& objects = adding.source.objects;
  objects.resize(std::max({communicators.size(), windows.size(), files.size()}));
  for (std::size_t id = 0; id < objects.size(); ++id) {
    if (const auto* const communicator = lookUp(communicators, id, {})) {
      objects[id] = define(adding, *communicator);
    } else if (const auto* const window = lookUp(windows, id, {})) {
      objects[id] = define(adding, *window);
    } else if (const auto* const file = lookUp(files, id, {})) {
      objects[id] = define(adding, *file);
    }
  }
}

Object Catalogue::define(const Adding& adding, const journal::Communicator& communicator) {
  const std::uint32_t local = lookUp(adding.ownGroups, communicator.group, kUndefined);
  std::optional<std::uint32_t> remote;
  if (communicator.remoteGroup != 0) {
    remote = lookUp(adding.source.groups, communicator.remoteGroup, kUndefined);
    if (remote == kUndefined || adding.ownGroups[communicator.remoteGroup] != kUndefined) return {};
  }
  if (local == kUndefined) return {};
  const auto fresh = static_cast<CommunicatorId>(job_.communicators.size());
  // No other rank will ask for one that this rank has to itself.
  const bool shared =
      remote || job_.groups[local].size() > 1 || communicator.identity == journal::kWorldIdentity;
  const CommunicatorId id =
      shared ? communicators_.try_emplace(communicator.identity, fresh).first->second : fresh;
  if (id == fresh) {
    const Object* const parent = adding.communicator(communicator.parent);
    job_.communicators.push_back(
        {parent != nullptr ? std::optional(parent->id) : std::nullopt, local, remote, communicator.identity});
  }
  const Communicator& known = job_.communicators[id];
  const bool agrees = (known.group == local && known.otherGroup == remote) ||
                      (known.group == remote && known.otherGroup == local);
  if (!agrees) return {};
  const Group& peers = job_.groups[remote.value_or(local)];
  return {id, static_cast<std::uint32_t>(job_.groups[local].size()), static_cast<std::uint32_t>(peers.size()),
          ObjectKind::Communicator, peers.data()};
}

Object Catalogue::define(const Adding& adding, const journal::Window& window) {
  const Object* const on = adding.communicator(window.communicator);
  if (on == nullptr || job_.communicators[on->id].otherGroup) return {};
  const auto id = intern(windows_, window.identity, job_.windows, [&] {
    return Window{{}, on->id, window.identity};
  });
  if (job_.windows[id].communicator != on->id) return {};
  return {id, on->localSize, on->peerCount, ObjectKind::Window, on->peers};
}

Object Catalogue::define(const Adding& adding, const journal::File& file) {
  const Object* const on = adding.communicator(file.communicator);
  if (on == nullptr) return {};
  const auto id = intern(files_, file.identity, job_.files, [&] {
    return File{file.path, on->id, file.readable, file.writable, file.identity};
  });
  if (job_.files[id].communicator != on->id) return {};
  return {.id = id, .kind = ObjectKind::File};
}

// A rank's latest name wins, and the lowest rank that gives one.
void Catalogue::addNames(const Adding& adding) {
  const auto& names = adding.journal.all<journal::Name>();
  for (std::size_t left = names.size(); left > 0; --left) {
    const journal::Name& name = names[left - 1];
    const Object object = lookUp(adding.source.objects, name.object, {});
    if (object.id == kUndefined || object.kind == ObjectKind::File) continue;
    std::string& known =
        object.kind == ObjectKind::Window ? job_.windows[object.id].name : job_.communicatorNames[object.id];
    if (known.empty()) known = name.text;
  }
}

void Catalogue::addTopologies(const Adding& adding) {
  for (const journal::Topology& topology : adding.journal.all<journal::Topology>()) {
    const Object* const on = adding.communicator(topology.communicator);
    const auto isPeer = [on](std::int32_t peer) { return peer == kNobody || on->hasPeer(peer); };
    if (on == nullptr || !std::ranges::all_of(topology.sources, isPeer) ||
        !std::ranges::all_of(topology.destinations, isPeer))
      continue;
    sources_.neighbours[{on->id, adding.rank}] = {topology.sources, topology.destinations};
  }
}

}  // namespace mpitap::trace
