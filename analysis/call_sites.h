// Call sites as the user thinks of them: an MPI function, called from one line of the user's own code.
// Several of the trace's call paths may be one such site.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/job.h"

namespace mpitap::analysis {

using CallSiteId = std::uint32_t;
constexpr CallSiteId kNoSite = 0;  // before a thread's first call, or after its last

// What a function means to the analyses, where its events do not say.
enum class Role : std::uint8_t {
  Other,
  Start,  // MPI_Init and its like
  End,    // MPI_Finalize and its like
  Poll,   // a test or probe that never blocks
  Probe,  // a probe that does
};

struct CallSite {
  std::string function;
  trace::Frame frame;
  Role role = Role::Other;

  bool outsideRun() const { return role == Role::Start || role == Role::End; }
};

class CallSites {
 public:
  // A site is the innermost frame outside BLACS, ScaLAPACK and the `skipped` libraries; or the outermost
  // frame, if the recorded path never leaves them.
  CallSites(const trace::Job& job, const std::vector<std::string>& skipped);

  CallSiteId of(trace::SiteId path) const { return ids_[path]; }
  const CallSite& operator[](CallSiteId site) const { return sites_[site]; }
  CallSiteId size() const { return static_cast<CallSiteId>(sites_.size()); }
  // Whether some path was too short to reach the user's code.
  bool someInLibraries() const { return someInLibraries_; }

 private:
  std::vector<CallSiteId> ids_;
  std::vector<CallSite> sites_;
  bool someInLibraries_ = false;
};

// Whether the file name of the frame's module holds that of `library`, in any letter case.
bool inLibrary(const trace::Frame& frame, const std::string& library);

std::string fileName(const std::string& path);

}  // namespace mpitap::analysis
