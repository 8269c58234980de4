// What the user can set about a recording. `mpitap run` and the preloaded library read the same table.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::recorder {

constexpr unsigned kMaxStackDepth = 64;

struct TimeAfterInit {
  std::chrono::nanoseconds time;
  std::string typed;
};

// What a site does with the jobs that it traces unasked. None of it holds for a job that names a folder or a
// format, as `mpitap run` always does.
struct SitePolicy {
  std::vector<std::string> skipped;  // patterns for the names of programs and scripts
  unsigned leastRanks = 0;
  std::chrono::nanoseconds leastTime{};
  bool keepsOnlySummary = false;
  bool isQuiet = false;
};

struct Settings {
  std::string output = "mpitap-trace";
  std::vector<std::string> formats{"otf2"};
  bool formatsAreNamed = false;  // by the user
  unsigned patience = 10;        // seconds
  std::vector<std::string> counters;
  bool countersOnlyAtSamples = false;
  unsigned stackDepth = 1;
  unsigned sampleRate = 97;  // a second; a prime, so that it keeps no step with the program. 0 for none
  bool foldPolls = true;
  std::uint64_t maxSize = std::uint64_t{1} << 30;
  bool maxSizeIsNamed = false;  // by the user
  std::optional<std::uint64_t> maxTotal;
  std::uint64_t defaultTotal = std::uint64_t{16} << 30;
  std::optional<TimeAfterInit> from;
  std::optional<TimeAfterInit> until;
  std::vector<std::string> excluded;  // as typed
  std::string spool;
  bool systemClock = false;
  bool keepsArguments = false;
  std::string summaries;
  SitePolicy policy;

  bool readsCountersAtCalls() const { return !counters.empty() && !countersOnlyAtSamples; }
  // The most that the trace's folder may take. A user who names a size for each rank gets that.
  std::uint64_t totalLimit() const { return maxTotal.value_or(maxSizeIsNamed ? UINT64_MAX : defaultTotal); }
};

struct Setting {
  const char* option;
  const char* variable;
  const char* valueName;  // null if the option takes no value; it then means "on"
  const char* help;
  // Returns what a valid value looks like if this is none, and then changes nothing.
  std::string (*apply)(Settings& settings, std::string_view value);
};

std::span<const Setting> all();

// Applies one value. Returns a complaint about `name`, or nothing.
std::string apply(const Setting& setting, std::string_view name, std::string_view value, Settings& settings);

// A site gives each setting a default of its own in MPITAP_SITE_OUTPUT and so on. Those are kept apart from
// the user's variables, since a job hands its environment on to the jobs that it submits.
std::string siteVariableOf(const Setting& setting);
Settings siteDefaults(std::vector<std::string>& complaints);

// "off" makes the preloaded library do nothing.
constexpr const char* kSiteVariable = "MPITAP_SITE";
bool isSiteOff();

// A wrong variable keeps its default.
SitePolicy sitePolicy();
bool isSkippedBySite();  // this process's program

// All variables that steer the library, for whoever must carry them to another process.
std::vector<std::string> allVariables();

// A wrong variable keeps its default, and adds a complaint.
Settings fromEnvironment(std::vector<std::string>& complaints);

// Whether a name that the user typed means this function: letter case and "MPI_" are optional.
bool namesFunction(std::string_view typed, std::string_view function);
std::string complaintAboutExcluded(std::string_view name, std::string_view typed);

// The variable through which `mpitap run` learns that MPI was called: the library deletes the file it names.
constexpr const char* kMpiSeenVariable = "MPITAP_WITNESS";
constexpr std::string_view kMpiSeenPrefix = "mpitap-witness-";

// Lets a program that is built with AddressSanitizer start behind the preloaded library.
constexpr const char* kSanitizerOption = "verify_asan_link_order=0";

}  // namespace mpitap::recorder
