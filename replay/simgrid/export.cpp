#include "replay/simgrid/export.h"

#include <fmt/core.h>

#include "replay/simgrid/actions.h"
#include "replay/simgrid/platform.h"
#include "replay/simgrid/simulator.h"
#include "replay/simgrid/units.h"
#include "support/outside_job/staging.h"

namespace mpitap::replay {
namespace fs = std::filesystem;
namespace {

void requireEarlierExport(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) support::refuseToReplace(folder);
  if (fs::is_empty(folder)) return;
  if (!fs::exists(folder / kPlatformFile)) support::refuseToReplace(folder);
  support::requireOursOrAbsent(folder / kPlatformFile, "Written by mpitap");
}

}  // namespace

std::vector<std::string> writeTi(const trace::Job& job, const fs::path& folder, const TiOptions& options) {
  const double speed = parseSpeed(options.speed);
  requireEarlierExport(folder);
  ScriptOptions script = scriptOptionsOf(job);
  script.counter = options.counter;
  Plan plan = planOf(job, std::move(script), Target::SimGrid);
  const Platform platform = fitPlatform(job, speed);
  remarkOnFit(platform, plan.remarks);

  const support::Staging staging(folder);
  fs::create_directory(staging.draft());
  writeActions(job, plan, speed, staging.draft());
  writePlatform(platform, staging.draft());
  if (fs::exists(folder)) {
    // Users keep their own platforms and logs there.
    for (const auto& entry : fs::directory_iterator(folder)) {
      const fs::path name = entry.path().filename();
      if (fs::exists(staging.draft() / name) || name.string().starts_with("rank-")) continue;
      fs::copy(entry, staging.draft() / name, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
  }
  staging.publish();

  const Tuning tuning = tuningFor(plan);
  std::string command = "smpirun";
  for (const std::string& option : tuning.options) command += ' ' + option;
  if (tuning.warning) plan.remarks.push_back(*tuning.warning);
  plan.remarks.push_back(
      fmt::format("to simulate it, run in that folder: {} -np {} -platform {} -hostfile {} -replay {}",
                  command, job.ranks(), kPlatformFile, kHostFile, kIndexFile));
  return std::move(plan.remarks);
}

}  // namespace mpitap::replay
