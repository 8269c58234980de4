// The back ends that were built, as their manifests describe them.
#pragma once

#include <string>
#include <vector>

namespace mpitap::support {

struct InstalledBackEnd {
  std::string name;
  std::string family;
  std::string version;
  std::string library;    // the MPI's, as it was found at the build; in the portable tarball, only a name
  std::string functions;  // those that it wraps, with spaces between
  std::string folder;

  bool wraps(const std::string& function) const;
};

// Those beside libmpitap.so, by name.
std::vector<InstalledBackEnd> backEndsIn(const std::string& libraryFolder);

}  // namespace mpitap::support
