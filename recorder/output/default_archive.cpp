#include "recorder/output/default_archive.h"

#include <unistd.h>

#include "journal/write/own_descriptor.h"
#include "support/in_job/folder_names.h"

namespace mpitap::recorder {
namespace {

std::string anchorIn(const std::string& folder) { return folder + "/traces.otf2"; }

// All but the anchor.
void forEachFileOfArchive(const std::string& folder, const auto& visit) {
  visit(folder + "/traces.def");
  support::forEachName((folder + "/traces").c_str(),
                       [&](std::string_view name, int) { visit(folder + "/traces/" + std::string(name)); });
}

}  // namespace

bool DefaultArchive::liesIn(const std::string& folder) { return access(anchorIn(folder).c_str(), F_OK) == 0; }

bool DefaultArchive::deleteIfOver(std::uint64_t free, const std::string& folder) {
  if (!bytes_) {
    bytes_ = 0;
    forEachFileOfArchive(folder, [this](const std::string& path) {
      if (const auto status = journal::statusOf(path)) *bytes_ += status->size;
    });
  }
  if (*bytes_ <= free) return false;
  bytes_ = 0;
  // The anchor goes first, so that no reader finds a part of the archive.
  if (unlink(anchorIn(folder).c_str()) != 0) return false;
  forEachFileOfArchive(folder, [](const std::string& path) { unlink(path.c_str()); });
  rmdir((folder + "/traces").c_str());
  return true;
}

}  // namespace mpitap::recorder
