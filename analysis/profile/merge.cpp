#include "analysis/profile/merge.h"

#include <map>
#include <tuple>

namespace mpitap::analysis {
namespace {

std::vector<PathProfile> mergePaths(const std::vector<Profile>& parts) {
  std::vector<PathProfile> paths(parts.front().paths.size());
  for (CallPathId id = 0; id < paths.size(); ++id) {
    paths[id].path = id;
    for (const Profile& part : parts) {
      paths[id].calls += part.paths[id].calls;
      paths[id].bytes += part.paths[id].bytes;
      paths[id].time += part.paths[id].time;
    }
  }
  std::erase_if(paths, [](const PathProfile& path) { return path.calls == 0 && path.time == 0; });
  std::ranges::stable_sort(paths, std::greater(), &PathProfile::time);
  return paths;
}

std::vector<SiteProfile> mergeSites(const CallSites& callSites, const std::vector<Profile>& parts) {
  std::vector<SiteProfile> sites(parts.front().sites.size());
  for (CallSiteId id = 0; id < sites.size(); ++id) {
    sites[id].site = id;
    for (const Profile& part : parts) {
      sites[id].calls += part.sites[id].calls;
      sites[id].bytes += part.sites[id].bytes;
      sites[id].messages.add(part.sites[id].messages);
      sites[id].fileAccesses += part.sites[id].fileAccesses;
      sites[id].time.merge(part.sites[id].time);
    }
  }
  for (const PathProfile& path : mergePaths(parts))
    sites[callSites.callPaths()[path.path].site].paths.push_back(path);
  std::erase_if(sites, [](const SiteProfile& site) { return site.calls == 0 && site.time.total == 0; });
  std::ranges::stable_sort(sites, {}, [](const SiteProfile& site) { return -site.time.total; });
  return sites;
}

std::vector<ComputeRegion> mergeRegions(const std::vector<Profile>& parts) {
  std::map<std::pair<CallSiteId, CallSiteId>, ComputeRegion> merged;
  for (const Profile& part : parts) {
    for (const ComputeRegion& region : part.regions) {
      const auto [entry, isNew] = merged.try_emplace({region.from, region.to}, region);
      if (isNew) continue;
      ComputeRegion& sum = entry->second;
      sum.passes += region.passes;
      sum.time.merge(region.time);
      sum.onPath.merge(region.onPath);
      sum.mainPasses.merge(region.mainPasses);
      std::ranges::transform(sum.counters, region.counters, sum.counters.begin(), std::plus());
    }
  }
  std::vector<ComputeRegion> regions;
  for (auto& [sites, region] : merged) {
    if (region.time.total > 0 || region.onPath.total > 0 || region.mainPasses.total > 0)
      regions.push_back(std::move(region));
  }
  std::ranges::stable_sort(regions, {}, [](const ComputeRegion& region) { return -region.time.total; });
  return regions;
}

// All openings of one path are one file.
std::vector<FileProfile> mergeFiles(const trace::Job& job, const std::vector<Profile>& parts) {
  std::map<std::string, FileProfile> byPath;
  for (std::size_t id = 0; id < job.files.size(); ++id) {
    FileProfile& file = byPath[job.files[id].path];
    file.path = job.files[id].path;
    for (const Profile& part : parts) {
      file.reads.add(part.files[id].reads);
      file.writes.add(part.files[id].writes);
      file.time += part.files[id].time;
    }
  }
  std::vector<FileProfile> files;
  for (auto& [path, file] : byPath) {
    if (file.time > 0) files.push_back(std::move(file));
  }
  std::ranges::stable_sort(files, std::greater(), &FileProfile::time);
  return files;
}

void addCounts(Profile& sum, const Profile& part) {
  sum.functions.resize(part.functions.size());
  for (std::size_t id = 0; id < part.functions.size(); ++id) sum.functions[id].merge(part.functions[id]);
  sum.pairs.insert(sum.pairs.end(), part.pairs.begin(), part.pairs.end());
  for (std::size_t width = 0; width < sum.sizes.size(); ++width) sum.sizes[width].add(part.sizes[width]);
  Reductions& reductions = sum.reductions;
  reductions.foldedPolls += part.reductions.foldedPolls;
  reductions.spinning += part.reductions.spinning;
  reductions.betweenPolls += part.reductions.betweenPolls;
  std::ranges::transform(reductions.unrecorded, part.reductions.unrecorded, reductions.unrecorded.begin(),
                         std::plus());
}

}  // namespace

Profile mergeProfiles(const Scope& scope, const std::vector<Profile>& parts) {
  Profile profile;
  profile.sites = mergeSites(scope.sites, parts);
  profile.regions = mergeRegions(parts);
  profile.files = mergeFiles(scope.job, parts);
  for (const Profile& part : parts) addCounts(profile, part);
  std::ranges::sort(profile.pairs, {}, [](const Pair& pair) { return std::tuple(pair.from, pair.to); });
  return profile;
}

}  // namespace mpitap::analysis
