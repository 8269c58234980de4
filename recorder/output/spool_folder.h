// A rank's folder on its host's own disk. A killed rank leaves it behind, and users cannot log in there. So
// the user's next job on that host sends what it holds on to its trace, and removes it.
#pragma once

#include <string>
#include <system_error>
#include <vector>

#include "journal/write/own_descriptor.h"

namespace mpitap::recorder {

class SpoolFolder {
 public:
  // `definitions` is the path of the rank's definitions file, beside which the spool's files belong.
  std::error_code make(const std::string& parent, const std::string& definitions);
  // If that path changes.
  std::error_code setDestination(const std::string& definitions) const;
  // With all that it holds. A tail that is mapped stays so.
  void remove() const;

  // Empty if there is none.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  journal::OwnDescriptor owner_;  // of a file in it, which is locked for as long as the rank lives
};

// Where a spool goes unless the user names a folder, the best first.
std::vector<std::string> localTemporaryFolders();

// Clears up after the user's dead ranks in these folders. It waits a second at most for the traces' servers,
// and a thread does the rest.
void sweepSpools(const std::vector<std::string>& parents);
// The same outside a job, for as long as it takes.
void sweepSpoolsPatiently(const std::vector<std::string>& parents);

}  // namespace mpitap::recorder
