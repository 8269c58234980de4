// Call sites as the user thinks of them: an MPI function, called from one line of the user's own code.
// Several of the trace's call paths may be one such site, and several may be one path to it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/frame_filter.h"
#include "model/functions.h"
#include "trace/job.h"

namespace mpitap::analysis {

using CallSiteId = std::uint32_t;
constexpr CallSiteId kNoSite = 0;  // before a thread's first call, or after its last

struct CallSite {
  std::string function;
  trace::Frame frame;
  model::FunctionInfo info = {};
  bool local = false;    // see model::isLocal()
  bool creates = false;  // see model::createsTogether()

  bool outsideRun() const { return info.role == model::Role::Start || info.role == model::Role::End; }
};

using CallPathId = std::uint32_t;

// One way to a site.
struct CallPath {
  CallSiteId site;
  std::vector<std::uint32_t> callers;  // into Job::frames, innermost first, without those passed over
};

class CallSites {
 public:
  // A site is the innermost frame that the filter does not pass over; or the outermost, if it passes over
  // all.
  CallSites(const trace::Job& job, const FrameFilter& filter);

  struct OfPath {
    CallSiteId id = kNoSite;
    model::Role role = model::Role::Other;
    bool local = false;
    bool progresses = false;  // see model::makesProgress()
    bool usual = false;       // it has no role, and creates nothing
  };

  [[gnu::always_inline]] OfPath ofPath(trace::SiteId path) const { return ids_[path]; }
  std::span<const OfPath> ofPaths() const { return ids_; }
  CallSiteId of(trace::SiteId path) const { return ids_[path].id; }
  trace::SiteId anyPathOf(CallSiteId site) const { return paths_[site]; }
  model::Role role(CallSiteId site) const { return sites_[site].info.role; }
  const CallSite& operator[](CallSiteId site) const { return sites_[site]; }
  CallSiteId size() const { return static_cast<CallSiteId>(sites_.size()); }
  const std::vector<CallPath>& callPaths() const { return callPaths_; }
  CallPathId callPathOf(trace::SiteId path) const { return callPathIds_[path]; }
  // Whether some path was too short to reach the user's code.
  bool somePassedOver() const { return somePassedOver_; }

 private:
  std::vector<OfPath> ids_;
  std::vector<trace::SiteId> paths_{0};
  std::vector<CallSite> sites_;
  std::vector<CallPathId> callPathIds_;
  std::vector<CallPath> callPaths_;
  bool somePassedOver_ = false;
};

}  // namespace mpitap::analysis
