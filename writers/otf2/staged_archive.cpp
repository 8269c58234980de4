#include "writers/otf2/staged_archive.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <system_error>

#include "support/outside_job/staging.h"
#include "writers/otf2/definitions.h"
#include "writers/otf2/own_contexts.h"

namespace mpitap::writers {
namespace fs = std::filesystem;
namespace {

fs::path definitionsOf(fs::path anchor) { return anchor.replace_extension(".def"); }
fs::path folderOf(fs::path anchor) { return anchor.replace_extension(); }

bool isLocationFile(const fs::directory_entry& entry) {
  const fs::path& path = entry.path();
  return (path.extension() == ".evt" || path.extension() == ".def") &&
         path.stem().string().find_first_not_of("0123456789") == std::string::npos;
}

// OTF2's files begin with the mark of a chunk, and of their byte order.
bool isOtf2File(const fs::path& path) {
  if (!fs::is_regular_file(path)) return false;
  std::ifstream file(path, std::ios::binary);
  return file.get() == 0x03 && file.get() == 0x42;
}

}  // namespace

void StagedArchive::requireRoomFor(const fs::path& anchor) {
  support::requireOursOrAbsent(anchor, std::string(kOtf2Creator) + '\0');
  // These may be left of an archive whose anchor was removed.
  const fs::path definitions = definitionsOf(anchor);
  if (fs::exists(definitions) && !fs::exists(anchor) && !isOtf2File(definitions))
    support::refuseToReplace(definitions);
  const fs::path folder = folderOf(anchor);
  if (fs::exists(folder) &&
      !(fs::is_directory(folder) && std::ranges::all_of(fs::directory_iterator(folder), isLocationFile))) {
    support::refuseToReplace(folder);
  }
}

StagedArchive::StagedArchive(const fs::path& folder, const fs::path& anchor)
    : target_(anchor),
      locations_(folder / "locations" / anchor.filename()),
      head_(folder / "head" / anchor.filename()) {
  std::error_code error;
  if (fs::create_directory(locations_.parent_path(), error); !error)
    fs::create_directory(folderOf(locations_), error);
  if (error) throw std::system_error(error, "cannot write the OTF2 archive");
}

void StagedArchive::takeBack(std::span<const trace::Rank> ranks) {
  // They cannot open a file in a folder of another name, and one that they have open is unlinked.
  const fs::path renamed = locations_.parent_path().concat(".taken");
  fs::rename(locations_.parent_path(), renamed);
  locations_ = renamed / locations_.filename();
  const std::set<trace::Rank> taken(ranks.begin(), ranks.end());
  const std::vector<fs::directory_entry> files(fs::directory_iterator(folderOf(locations_)), {});
  for (const fs::directory_entry& file : files) {
    if (isLocationFile(file) && taken.contains(rankOfLocation(std::stoull(file.path().stem()))))
      fs::remove(file);
  }
}

void StagedArchive::publish(const ArchiveRefs& refs, std::span<const RankSummary> written,
                            std::span<const trace::Problem> problems) const {
  std::vector<trace::Problem> notes(problems.begin(), problems.end());
  if (refs.code != nullptr) notes.insert(notes.end(), refs.code->problems.begin(), refs.code->problems.end());
  writeDefinitions(refs, head_, written, mapOwnContexts(refs, written, locations_), notes);
  // Readers go by the anchor, so there is none while the rest changes.
  fs::remove(target_);
  support::Staging::replace(folderOf(locations_), folderOf(target_));
  support::Staging::replace(definitionsOf(head_), definitionsOf(target_));
  support::Staging::replace(head_, target_);
}

}  // namespace mpitap::writers
