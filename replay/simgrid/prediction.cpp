#include "replay/simgrid/prediction.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "replay/comparison.h"
#include "replay/simgrid/actions.h"
#include "replay/simgrid/lines.h"
#include "replay/simgrid/simulator.h"
#include "replay/simgrid/units.h"
#include "support/outside_job/staging.h"

namespace mpitap::replay {
namespace fs = std::filesystem;
namespace {

constexpr double kLargestTrustedError = 0.2;

NetworkLink changed(NetworkLink link, const WhatIf& whatIf) {
  link.latency = parseQuantity("--latency", whatIf.latency.value_or("1x"), Dimension::Time, link.latency);
  link.bandwidth =
      parseQuantity("--bandwidth", whatIf.bandwidth.value_or("1x"), Dimension::Bandwidth, link.bandwidth);
  return link;
}

// smpirun takes neither a blank in this file's path, nor a carriage return or a comment in its lines.
void copyHostFile(const fs::path& from, const fs::path& to) {
  Lines lines(from);
  std::ofstream copy(to);
  while (const auto line = lines.next()) copy << line->substr(0, line->find_first_of(" \t#")) << '\n';
  if (!copy.flush()) throw std::runtime_error(fmt::format("cannot write {:?}", to.string()));
}

double simulateOwn(const fs::path& folder, const Platform& platform, const Tuning& tuning) {
  writePlatform(platform, folder);
  return simulate(folder, static_cast<int>(platform.hostOfRank.size()), kPlatformFile, kHostFile, tuning);
}

std::string distrustOf(const Prediction& prediction) {
  const double error = prediction.baselineError();
  return fmt::format(
      "do not trust this prediction: on the recorded network, the simulation is {:.0f}% {} than the job was. "
      "{}",
      100 * std::abs(error), error < 0 ? "shorter" : "longer",
      error < 0
          ? "Time that a rank spent in MPI without a core, or on MPI's own work, is not simulated; "
            "record a longer run, with a free core for each rank"
          : "The fitted links are slower than most of the job's messages were; record a longer run, with "
            "a free core for each rank");
}

// Calls `take(text, key, link of a platform)` for each link that the job has.
template <class Take>
void forEachLink(const Platform& platform, Take take) {
  const std::size_t hosts = platform.hostNames.size();
  if (hosts < platform.hostOfRank.size()) take("within a host", "within_host", &Platform::withinHost);
  if (hosts > 1) take("between hosts", "between_hosts", &Platform::betweenHosts);
}

std::string linkText(const NetworkLink& link) {
  return fmt::format("{}, {}", timeText(link.latency), bandwidthText(link.bandwidth));
}

}  // namespace

void validate(const WhatIf& whatIf) {
  parseSpeed(whatIf.speed);
  changed({}, whatIf);
  if (whatIf.platform && (whatIf.latency || whatIf.bandwidth)) {
    throw std::runtime_error("--platform has its own links: give it without --latency and --bandwidth");
  }
  if (whatIf.hostFile && !whatIf.platform) throw std::runtime_error("--hostfile needs --platform");
  for (const auto& file : {whatIf.platform, whatIf.hostFile}) {
    if (file && !fs::is_regular_file(*file))
      throw std::runtime_error(fmt::format("there is no file {:?}", *file));
  }
  requireSimGrid();
}

bool Prediction::isTrusted() const { return std::abs(baselineError()) <= kLargestTrustedError; }

Prediction predict(const trace::Job& job, const WhatIf& whatIf, const Commentary& commentary) {
  const double speed = parseSpeed(whatIf.speed);
  Plan plan = planOf(job, scriptOptionsOf(job), Target::SimGrid);
  Prediction prediction{.recorded = static_cast<double>(plan.recorded) * 1e-9,
                        .fitted = fitPlatform(job, speed)};
  remarkOnFit(prediction.fitted, plan.remarks);

  const support::Staging scratch(fs::temp_directory_path() / "mpitap-predict");
  const fs::path& folder = scratch.folder();
  writeActions(job, plan, speed, folder);
  const Tuning tuning = tuningFor(plan);
  if (tuning.warning) commentary.say(*tuning.warning);
  commentary.startsSimulating("simulating the baseline");
  prediction.predicted = prediction.baseline = simulateOwn(folder, prediction.fitted, tuning);
  if (!prediction.isTrusted()) commentary.say(distrustOf(prediction));
  std::ranges::for_each(plan.remarks, commentary.say);

  commentary.startsSimulating("simulating the prediction");
  if (whatIf.platform) {
    if (whatIf.hostFile) copyHostFile(*whatIf.hostFile, folder / kHostFile);
    prediction.predicted = simulate(folder, job.ranks(), fs::absolute(*whatIf.platform),
                                    whatIf.hostFile ? std::optional(kHostFile) : std::nullopt, tuning);
    return prediction;
  }
  prediction.asked = prediction.fitted;
  prediction.asked->withinHost = changed(prediction.fitted.withinHost, whatIf);
  prediction.asked->betweenHosts = changed(prediction.fitted.betweenHosts, whatIf);
  if (whatIf.latency || whatIf.bandwidth)
    prediction.predicted = simulateOwn(folder, *prediction.asked, tuning);
  return prediction;
}

std::string asText(const Prediction& prediction) {
  std::string text =
      timeLine("recorded", prediction.recorded) +
      timeLine("baseline", prediction.baseline, "error against recorded", prediction.recorded) +
      timeLine("predicted", prediction.predicted, "against the baseline", prediction.baseline);
  forEachLink(prediction.fitted, [&](const char* where, const char*, NetworkLink Platform::*link) {
    const NetworkLink& fitted = prediction.fitted.*link;
    text += fmt::format(
        "{}: baseline {} (from {} transfers); predicted {}\n", where, linkText(fitted), fitted.timed,
        prediction.asked ? "with " + linkText((*prediction.asked).*link) : "on the platform file");
  });
  return text;
}

std::string asJson(const Prediction& prediction) {
  std::vector<std::string> links;
  forEachLink(prediction.fitted, [&](const char*, const char* key, NetworkLink Platform::*link) {
    const NetworkLink& fitted = prediction.fitted.*link;
    links.push_back(fmt::format(R"("{}": {{"latency_s": {:.6g}, "bandwidth_Bps": {:.6g}, "transfers": {}}})",
                                key, fitted.latency, fitted.bandwidth, fitted.timed));
  });
  return fmt::format(
      R"({{"recorded_s": {:.9f}, "baseline_s": {:.6f}, "predicted_s": {:.6f}, "baseline_error": {:.4f}, "baseline_trusted": {}, "fitted": {{{}}}}})"
      "\n",
      prediction.recorded, prediction.baseline, prediction.predicted, prediction.baselineError(),
      prediction.isTrusted(), fmt::join(links, ", "));
}

}  // namespace mpitap::replay
