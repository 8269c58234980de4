#include "analysis/call_sites.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "model/effects.h"

namespace mpitap::analysis {
namespace {

// For each frame, the first that is the same place. Calls on one line are one place. Without lines, only
// addresses tell places apart.
std::vector<std::uint32_t> placesOf(const std::vector<trace::Frame>& frames) {
  std::map<std::tuple<std::string_view, std::string, std::uint64_t>, std::uint32_t> known;
  std::vector<std::uint32_t> places;
  for (const trace::Frame& frame : frames) {
    const auto entry =
        frame.line > 0
            ? known.try_emplace({frame.symbol, frame.file, frame.line}, places.size())
            : known.try_emplace({frame.symbol, fileName(frame.module), frame.address}, places.size());
    places.push_back(entry.first->second);
  }
  return places;
}

// Without the frames that start a process or a thread.
std::span<const std::uint32_t> programsPart(const trace::Job& job, std::span<const std::uint32_t> frames) {
  const auto main =
      std::ranges::find_if(frames, [&](std::uint32_t id) { return job.frames[id].symbol == "main"; });
  if (main != frames.end()) return {frames.begin(), main + 1};
  const auto startsThreads = [&](std::uint32_t id) {
    const std::string library = fileName(job.frames[id].module);
    return library.starts_with("libc.so") || library.starts_with("libpthread");
  };
  while (frames.size() > 1 && startsThreads(frames.back())) frames = frames.first(frames.size() - 1);
  return frames;
}

}  // namespace

CallSites::CallSites(const trace::Job& job, const FrameFilter& filter) : sites_(1) {
  constexpr std::uint32_t kNoFrame = UINT32_MAX;
  std::vector<bool> passedOver;
  for (const trace::Frame& frame : job.frames) passedOver.push_back(filter.passesOver(frame));
  const std::vector<std::uint32_t> places = placesOf(job.frames);
  std::vector<bool> progresses;
  for (const std::string& function : job.functions) progresses.push_back(model::makesProgress(function));
  std::map<std::pair<std::uint32_t, std::uint32_t>, CallSiteId> knownSites;
  std::map<std::pair<CallSiteId, std::vector<std::uint32_t>>, CallPathId> knownPaths;
  for (const trace::Site& path : job.sites) {
    const std::span<const std::uint32_t> frames = programsPart(job, path.frames);
    std::vector<std::uint32_t> own;
    for (const std::uint32_t frame : frames) {
      if (!passedOver[frame]) own.push_back(places[frame]);
    }
    if (own.empty()) {
      own.push_back(frames.empty() ? kNoFrame : places[frames.back()]);
      somePassedOver_ |= !frames.empty();
    }
    const auto [site, isNew] = knownSites.try_emplace({path.function, own.front()}, size());
    const std::string& function = job.functions[path.function];
    if (isNew) {
      sites_.push_back({function, own.front() == kNoFrame ? trace::Frame{} : job.frames[own.front()],
                        model::functionInfo(function), model::isLocal(function),
                        model::createsTogether(function)});
      paths_.push_back(static_cast<trace::SiteId>(ids_.size()));
    }
    const CallSite& known = sites_[site->second];
    ids_.push_back({site->second, known.info.role, known.local, progresses[path.function],
                    known.info.role == model::Role::Other && !known.creates});

    own.erase(own.begin());
    const auto [callPath, isNewPath] = knownPaths.try_emplace({site->second, own}, callPaths_.size());
    if (isNewPath) callPaths_.push_back({site->second, std::move(own)});
    callPathIds_.push_back(callPath->second);
  }
}

}  // namespace mpitap::analysis
