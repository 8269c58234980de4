#include "trace/parts.h"

#include <absl/container/flat_hash_set.h>

#include "trace/sources.h"

namespace mpitap::trace {
namespace {

// A part numbers things in the order of their first appearance, as the whole does.
std::vector<std::uint32_t> firstAppearances(const std::vector<std::uint32_t>& ids) {
  absl::flat_hash_set<std::uint32_t> seen{kUndefined};
  std::vector<std::uint32_t> distinct;
  for (const std::uint32_t id : ids) {
    if (seen.insert(id).second) distinct.push_back(id);
  }
  return distinct;
}

std::vector<std::uint32_t> objectsOf(const RankSource& source, ObjectKind kind,
                                     std::vector<std::uint32_t> ids) {
  for (const Object& object : source.objects) {
    if (object.kind == kind) ids.push_back(object.id);
  }
  return firstAppearances(ids);
}

}  // namespace

Time PartMap::time(Time inPart) const { return toTime(offset + scale * static_cast<double>(inPart)); }

PartMap mapPart(const Job& whole, Rank rank) {
  const RankSource* const source = whole.sources().ranks[rank].get();
  if (source == nullptr) return {};
  PartMap map;
  std::vector<std::uint32_t> ids = source->sites;
  std::erase(ids, source->unknownSite);
  ids.push_back(source->unknownSite);
  map.sites = firstAppearances(ids);
  ids.clear();
  for (const SiteId site : map.sites) ids.push_back(whole.sites[site].function);
  map.functions = firstAppearances(ids);
  ids = source->groups;
  ids.insert(ids.begin(), whole.communicators[kWorld].group);
  map.groups = firstAppearances(ids);
  map.communicators = objectsOf(*source, ObjectKind::Communicator, {kWorld});
  map.windows = objectsOf(*source, ObjectKind::Window, {});
  map.files = objectsOf(*source, ObjectKind::File, {});
  map.phases = firstAppearances(source->phases);
  map.counters = firstAppearances(whole.processes[rank].counters);

  const TickMap own = source->anchors.map();
  const TickMap& shared = whole.sources().clocks[source->clock].map;
  map.offset = shared.exactly(own.base);
  map.scale = shared.scale / own.scale;
  return map;
}

}  // namespace mpitap::trace
