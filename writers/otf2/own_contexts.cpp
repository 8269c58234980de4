#include "writers/otf2/own_contexts.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "support/outside_job/workers.h"
#include "writers/otf2/archive.h"

namespace mpitap::writers {

std::size_t largestList(std::span<const RankSummary> written) {
  std::size_t largest = written.size();
  constexpr std::size_t kHeaders = 100;  // as many entries make room for those of the chunk and the record
  for (const RankSummary& rank : written) largest = std::max(largest, rank.contexts.size() + kHeaders);
  return largest;
}

std::vector<ContextNode> mapOwnContexts(const ArchiveRefs& refs, std::span<const RankSummary> written,
                                        const std::filesystem::path& locationsAnchor) {
  const std::size_t firstOwn = refs.contexts.size();
  std::vector<ContextNode> added;
  absl::flat_hash_map<ContextNode, OTF2_CallingContextRef> known;
  std::vector<std::vector<OTF2_CallingContextRef>> mapped(written.size());  // by rank
  for (std::size_t rank = 0; rank < written.size(); ++rank) {
    for (ContextNode node : written[rank].contexts) {
      if (node.parent >= firstOwn) node.parent = mapped[rank].at(node.parent - firstOwn);
      const auto [entry, isNew] = known.try_emplace(node, firstOwn + added.size());
      if (isNew) added.push_back(node);
      mapped[rank].push_back(entry->second);
    }
  }

  const std::size_t largest = largestList(written);
  support::onAllCores(added.empty() ? 0 : written.size(), [&](std::size_t rank) {
    const Otf2IdMap map(OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, mapped[rank].size() + 1));
    bool differs = false;
    for (std::size_t index = 0; index < mapped[rank].size(); ++index) {
      if (mapped[rank][index] == firstOwn + index) continue;
      OTF2_IdMap_AddIdPair(map.get(), firstOwn + index, mapped[rank][index]);
      differs = true;
    }
    if (!differs) return;
    Otf2Archive archive(locationsAnchor, Otf2Archive::Part::Locations, largest);
    OTF2_Archive_OpenDefFiles(archive.get());
    for (const trace::LocationId location : refs.job.processes[rank].locations) {
      OTF2_DefWriter* const writer =
          OTF2_Archive_GetDefWriter(archive.get(), locationRef(refs.job, location));
      OTF2_DefWriter_WriteMappingTable(writer, OTF2_MAPPING_CALLING_CONTEXT, map.get());
      OTF2_Archive_CloseDefWriter(archive.get(), writer);
    }
    OTF2_Archive_CloseDefFiles(archive.get());
    archive.close();
  });
  return added;
}

}  // namespace mpitap::writers
