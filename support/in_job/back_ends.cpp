#include "support/in_job/back_ends.h"

#include <dirent.h>

#include <algorithm>
#include <memory>

#include "support/in_job/system.h"

namespace mpitap::support {

bool InstalledBackEnd::wraps(const std::string& function) const {
  return (' ' + functions + ' ').find(' ' + function + ' ') != std::string::npos;
}

std::vector<InstalledBackEnd> backEndsIn(const std::string& libraryFolder) {
  const std::string parent = libraryFolder + "/mpitap/";
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(parent.c_str()), &closedir);
  std::vector<InstalledBackEnd> found;
  for (const dirent* entry = nullptr; folder && (entry = readdir(folder.get())) != nullptr;) {
    InstalledBackEnd backEnd{.name = entry->d_name, .folder = parent + entry->d_name};
    std::string rest = readFile(backEnd.folder + "/manifest");
    for (std::string* const line :
         {&backEnd.family, &backEnd.version, &backEnd.library, &backEnd.functions}) {
      *line = rest.substr(0, rest.find('\n'));
      rest.erase(0, line->size() + 1);
    }
    if (!backEnd.library.empty()) found.push_back(std::move(backEnd));
  }
  std::ranges::sort(found, {}, &InstalledBackEnd::name);
  return found;
}

}  // namespace mpitap::support
