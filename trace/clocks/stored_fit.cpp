#include "trace/clocks/stored_fit.h"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/in_job/hashing.h"
#include "support/outside_job/replace_file.h"
#include "trace/open/sources.h"

namespace mpitap::trace {
namespace {

constexpr const char* kFitFile = "clocks.json";

// Changes when a running job writes on, or when another host's journals are added.
std::uint64_t fingerprintOf(const Job& job) {
  std::uint64_t hash = 0;
  for (const Location& location : job.locations) hash = support::mixed(hash, location.journalBytes);
  for (const Clock& clock : job.sources().clocks)
    hash = support::mixed(support::mixed(hash, clock.anchors.first.wallNs), clock.anchors.last.ticks);
  return hash;
}

}  // namespace

std::optional<std::vector<ClockCorrection>> loadFit(const Job& job) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(job.folder / kFitFile, error)) return std::nullopt;
  try {
    const auto file = nlohmann::json::parse(std::ifstream(job.folder / kFitFile));
    if (file.at("journals") != std::to_string(fingerprintOf(job)) ||
        file.at("clocks").size() != job.sources().clocks.size())
      return std::nullopt;
    std::vector<ClockCorrection> corrections;
    for (const auto& clock : file.at("clocks")) {
      corrections.push_back({clock.at("offset_ns").get<double>(), clock.at("drift").get<double>(),
                             clock.at("uncertainty_ns").get<double>(), clock.value("keeps_order", false)});
      if (std::abs(corrections.back().drift) >= 1) return std::nullopt;
    }
    return corrections;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void storeFit(const Job& job, const std::vector<ClockCorrection>& corrections) {
  if (!support::isOursToReplace(job.folder / kFitFile, kStartOfFit)) return;
  nlohmann::ordered_json file{{"mpitap_clocks", 1}, {"journals", std::to_string(fingerprintOf(job))}};
  for (std::size_t clock = 0; clock < corrections.size(); ++clock) {
    file["clocks"].push_back({{"host", job.sources().clocks[clock].host},
                              {"offset_ns", corrections[clock].offset},
                              {"drift", corrections[clock].drift},
                              {"uncertainty_ns", corrections[clock].uncertainty},
                              {"keeps_order", corrections[clock].keepsOrder}});
  }
  support::replaceFile(job.folder / kFitFile,
                       file.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace mpitap::trace
