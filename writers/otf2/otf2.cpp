#include "writers/otf2/otf2.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "support/outside_job/mail.h"
#include "support/outside_job/staging.h"
#include "support/outside_job/workers.h"
#include "trace/consistency.h"
#include "writers/otf2/events.h"
#include "writers/otf2/staged_archive.h"

namespace mpitap::writers {
namespace {
using namespace trace;

// This process's ranks, largest first, so that no thread is left with a long one at the end.
std::vector<Rank> shareOf(const Job& job) {
  std::vector<Rank> share(job.processes.size());
  std::iota(share.begin(), share.end(), 0);
  std::erase_if(share, [&](Rank rank) { return !job.isLocal(rank); });
  std::ranges::stable_sort(share, std::greater(), [&](Rank rank) { return job.journalBytesOf(rank); });
  return share;
}

}  // namespace

std::vector<Problem> writeOtf2(const Job& job, const std::filesystem::path& anchor,
                               const SampledCode* samples, Otf2Form form) {
  support::WorkerGroup& processes = job.processGroup();
  std::optional<support::Staging> staging;
  std::string name;
  if (processes.leads()) {
    StagedArchive::requireRoomFor(anchor);
    name = staging.emplace(anchor).folder().filename();
  }
  support::broadcast(processes, name);
  // Hosts may mount the same folder in different places.
  const std::filesystem::path folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(anchor)).parent_path() / name;
  if (!std::filesystem::exists(folder)) {
    throw std::runtime_error("the processes do not share the folder " + folder.parent_path().string() +
                             "; name a shared one with -o");
  }
  const StagedArchive draft(folder, anchor);

  Omissions omissions(job);
  ArchiveRefs refs(job, samples);
  refs.form = form;
  std::vector<RankSummary> written(job.processes.size());
  const std::vector<Rank> share = shareOf(job);
  // Other processes may be on this host too.
  const std::size_t writersOnHost = share.size() * processes.size();
  writeRanks(refs, share, &omissions.found(), draft, writersOnHost, written);
  MatchChecksum checksum;
  for (const MatchChecksum& part : support::allGather(processes, checksumOf(written))) checksum += part;
  std::vector<Rank> again = omissions.verify(checksum);
  std::erase_if(again, [&](Rank rank) { return !job.isLocal(rank); });
  writeRanks(refs, again, &omissions.found(), draft, writersOnHost, written);
  std::vector<std::pair<Rank, RankSummary>> own;
  own.reserve(share.size());
  for (const Rank rank : share) own.emplace_back(rank, std::move(written[rank]));
  for (auto& part : support::gather(processes, std::move(own))) {
    for (auto& [rank, summary] : part) written[rank] = std::move(summary);
  }
  if (processes.leads()) draft.publish(refs, written, omissions.found().problems);
  return omissions.found().problems;
}

void writeRanks(const ArchiveRefs& refs, std::span<const Rank> ranks, const Consistency* leaveOut,
                const StagedArchive& archive, std::size_t writersOnHost, std::span<RankSummary> written) {
  const EventContext context{refs.job, refs.events, refs.code, refs.form};
  support::onAllCores(ranks.size(), [&](std::size_t index) {
    const Rank rank = ranks[index];
    written[rank] = writeRank(
        context, {rank, refs.metricClassOfRank[rank], leaveOut, refs.sampleRefsOf(rank), writersOnHost},
        archive.locationsAnchor());
  });
}

}  // namespace mpitap::writers
