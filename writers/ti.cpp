#include "writers/ti.h"

#include <fmt/core.h>

#include "writers/staging.h"
#include "writers/ti_actions.h"
#include "writers/ti_platform.h"
#include "writers/ti_units.h"

namespace mpitap::writers {
namespace fs = std::filesystem;
namespace {

void requireEarlierExport(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) refuseToReplace(folder);
  if (fs::is_empty(folder)) return;
  if (!fs::exists(folder / ti::kPlatformFile)) refuseToReplace(folder);
  requireOursOrAbsent(folder / ti::kPlatformFile, "Written by mpitap");
}

}  // namespace

std::vector<std::string> writeTi(const trace::Job& job, const fs::path& folder, const TiOptions& options) {
  const double speed = ti::parseSpeed(options.speed);
  requireEarlierExport(folder);
  ti::Reading reading = ti::readingOf(job);
  reading.counter = options.counter;
  ti::Plan plan = ti::planOf(job, std::move(reading), ti::Target::SimGrid);
  const ti::Platform platform = ti::fitPlatform(job, speed);
  ti::remarkOnFit(platform, plan.remarks);

  const Staging staging(folder);
  fs::create_directory(staging.draft());
  ti::writeActions(job, plan, speed, staging.draft());
  ti::writePlatform(platform, staging.draft());
  if (fs::exists(folder)) {
    // Users keep their own platforms and logs there.
    for (const auto& entry : fs::directory_iterator(folder)) {
      const fs::path name = entry.path().filename();
      if (fs::exists(staging.draft() / name) || name.string().starts_with("rank-")) continue;
      fs::copy(entry, staging.draft() / name, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
  }
  staging.publish();

  plan.remarks.push_back(
      fmt::format("to simulate it, run in that folder: smpirun -np {} -platform {} -hostfile {} -replay {}",
                  job.ranks(), ti::kPlatformFile, ti::kHostFile, ti::kIndexFile));
  return std::move(plan.remarks);
}

}  // namespace mpitap::writers
