// OTF2, for Vampir, Scalasca and the tools around Score-P. An archive is writeRank() for each rank, and then
// writeDefinitions(). Here threads and MPI processes share the ranks out; in finalize/, the ranks' children.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "trace/consistency.h"
#include "trace/job.h"
#include "trace/samples/sampled_code.h"
#include "writers/otf2/form.h"

namespace mpitap::writers {

class ArchiveRefs;
class StagedArchive;
struct RankSummary;

// Writes the archive whose anchor file is `anchor`, with the ranks shared among the job's processes
// and their cores. `samples` may be null. Returns what the archive lacks.
std::vector<trace::Problem> writeOtf2(const trace::Job& job, const std::filesystem::path& anchor,
                                      const trace::SampledCode* samples, Otf2Form form = Otf2Form::Whole);

// Writes these ranks on this process's cores, and fills in their places in `written`, which is by rank.
// For `writersOnHost`, see RankOrder.
void writeRanks(const ArchiveRefs& refs, std::span<const trace::Rank> ranks,
                const trace::Consistency* leaveOut, const StagedArchive& archive, std::size_t writersOnHost,
                std::span<RankSummary> written);

}  // namespace mpitap::writers
