#include "recorder/settings.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <utility>

#include "journal/format/format.h"
#include "recorder/output/formats.h"
#include "recorder/output/job_key.h"
#include "support/in_job/command_line.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {
namespace {

using journal::kMaxCounters;

std::string setFormats(Settings& settings, std::string_view value) {
  const std::vector<std::string> known = formatNames();
  const auto formats = support::splitList(support::lowerCase(value));
  const auto isKnown = [&](const std::string& format) { return std::ranges::count(known, format) > 0; };
  const bool none = formats == std::vector<std::string>{"none"};
  if (!none && (formats.empty() || !std::ranges::all_of(formats, isKnown))) {
    return "a list of " + support::joined(known, ", ") + "; or none";
  }
  settings.formats = formats;
  settings.formatsAreNamed = true;
  return {};
}

std::string setCounters(Settings& settings, std::string_view value) {
  const auto counters = support::splitList(value);
  if (counters.size() > kMaxCounters) return "at most " + std::to_string(kMaxCounters) + " PAPI events";
  settings.counters = support::lowerCase(value) == "none" ? std::vector<std::string>{} : counters;
  return {};
}

std::string setStackDepth(Settings& settings, std::string_view value) {
  unsigned depth = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), depth);
  if (error != std::errc{} || end != value.end() || depth > kMaxStackDepth) {
    return "a whole number from 0 to " + std::to_string(kMaxStackDepth);
  }
  settings.stackDepth = depth;
  return {};
}

constexpr const char* kValidSize = "a size in bytes, such as 0, 500K, 64M or 1.5G";

std::optional<std::uint64_t> parseSize(std::string_view value) {
  double number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number, std::chars_format::fixed);
  std::string unit = support::lowerCase(support::trimmed({end, value.end()}));
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  if (power > 0) unit.erase(0, unit.find('i') == 1 ? 2 : 1);
  const double bytes = std::ldexp(number, static_cast<int>(10 * power));
  if (error != std::errc{} || !(unit.empty() || unit == "b") || !(bytes >= 0 && bytes < 0x1p63))
    return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

std::string setMaxSize(Settings& settings, std::string_view value) {
  const std::optional<std::uint64_t> size = parseSize(value);
  if (!size) return kValidSize;
  settings.maxSize = *size;
  settings.maxSizeIsNamed = true;
  return {};
}

std::string setMaxTotal(Settings& settings, std::string_view value) {
  const std::optional<std::uint64_t> size = parseSize(value);
  if (!size) return kValidSize;
  settings.maxTotal = size;
  return {};
}

std::string choose(bool& flag, std::string_view value, const std::string& ifTrue,
                   const std::string& ifFalse) {
  const std::string word = support::lowerCase(value);
  if (word != ifTrue && word != ifFalse) return ifTrue + " or " + ifFalse;
  flag = word == ifTrue;
  return {};
}

std::string setSwitch(bool& flag, std::string_view value) {
  const std::string word = support::lowerCase(value);
  const bool isOn = word == "on" || word == "1" || word == "yes" || word == "true";
  if (!isOn && word != "off" && word != "0" && word != "no" && word != "false") return "on or off";
  flag = isOn;
  return {};
}

std::string setFolder(std::string& folder, std::string_view value) {
  if (value.empty()) return "a folder";
  folder = value;
  return {};
}

std::string setPatience(Settings& settings, std::string_view value) {
  constexpr unsigned kLongest = 86'400;
  unsigned seconds = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), seconds);
  if (error != std::errc{} || end != value.end() || seconds == 0 || seconds > kLongest)
    return "a number of seconds from 1 to " + std::to_string(kLongest);
  settings.patience = seconds;
  return {};
}

std::string setSampleRate(Settings& settings, std::string_view value) {
  constexpr unsigned kHighest = 10'000;
  const std::string text = support::lowerCase(value) == "off" ? "0" : std::string(value);
  unsigned rate = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rate);
  if (error != std::errc{} || *end != 0 || rate > kHighest)
    return "a whole number of samples a second, up to " + std::to_string(kHighest) + "; or off";
  settings.sampleRate = rate;
  return {};
}

std::string setTime(std::optional<TimeAfterInit>& edge, std::string_view value,
                    std::optional<std::chrono::nanoseconds> after = {}) {
  const std::optional<std::int64_t> time = support::parseDuration(value);
  if (!time || (after && *time <= after->count()))
    return std::string("a time such as 1.5s, 20ms or 2m30s") + (after ? ", later than --from" : "");
  std::string typed(value);
  std::erase(typed, ' ');
  edge = {std::chrono::nanoseconds(*time), typed};
  return {};
}

constexpr std::array kSettings{
    Setting{"-o,--output", "MPITAP_OUTPUT", "DIR",
            "Where the trace goes; beside an earlier one, never over it (default: mpitap-trace)",
            [](Settings& settings, std::string_view value) { return setFolder(settings.output, value); }},
    Setting{"--format", "MPITAP_FORMAT", "LIST",
            "Written at finalize: formats of 'mpitap convert', or none (default: otf2)", setFormats},
    Setting{"--patience", "MPITAP_PATIENCE", "SECONDS",
            "How long finalize waits for a rank that makes no progress (default: 10)", setPatience},
    Setting{"--counters", "MPITAP_COUNTERS", "LIST", "PAPI events to count, or the sets ipc, cache and flops",
            setCounters},
    Setting{"--counters-at", "MPITAP_COUNTERS_AT", "WHEN",
            "Read counters at calls, or only at samples, which is cheap (default: calls)",
            [](Settings& settings, std::string_view value) {
              return choose(settings.countersOnlyAtSamples, value, "samples", "calls");
            }},
    Setting{"--stack", "MPITAP_STACK", "N", "Frames of the program kept per call (default: 1)",
            setStackDepth},
    Setting{"--sample", "MPITAP_SAMPLE", "HZ|off", "Samples of each thread's stack a second (default: 97)",
            setSampleRate},
    Setting{"--polls", "MPITAP_POLLS", "fold|keep",
            "What becomes of unsuccessful tests and probes (default: fold)",
            [](Settings& settings, std::string_view value) {
              return choose(settings.foldPolls, value, "fold", "keep");
            }},
    Setting{"--max-size", "MPITAP_MAX_SIZE", "SIZE",
            "Journal bytes per rank; past it, only the first and newest calls are kept (default: 1G)",
            setMaxSize},
    Setting{"--max-total", "MPITAP_MAX_TOTAL", "SIZE",
            "Bytes for the whole job's trace; at most a quarter of the free room (default: 16G)",
            setMaxTotal},
    Setting{"--from", "MPITAP_FROM", "TIME",
            "Record only from this long after MPI_Init; until then, calls are only counted",
            [](Settings& settings, std::string_view value) { return setTime(settings.from, value); }},
    Setting{"--until", "MPITAP_UNTIL", "TIME", "Record only until this long after MPI_Init",
            [](Settings& settings, std::string_view value) {
              return setTime(settings.until, value, settings.from.value_or(TimeAfterInit{}).time);
            }},
    Setting{"--exclude", "MPITAP_EXCLUDE", "LIST", "Local calls to count and not record",
            [](Settings& settings, std::string_view value) {
              settings.excluded = support::splitList(support::lowerCase(value) == "none" ? "" : value);
              return std::string();
            }},
    Setting{
        "--spool", "MPITAP_SPOOL", "DIR",
        "A local folder for the journals' tails (default: $TMPDIR or /tmp, if the output is on a network)",
        [](Settings& settings, std::string_view value) { return setFolder(settings.spool, value); }},
    Setting{
        "--arguments", "MPITAP_ARGUMENTS", nullptr,
        "Store the program's arguments in the trace, and not only its name",
        [](Settings& settings, std::string_view value) { return setSwitch(settings.keepsArguments, value); }},
    Setting{"--summaries", "MPITAP_SUMMARIES", "DIR", "A folder that gets a copy of the job's summary",
            [](Settings& settings, std::string_view value) { return setFolder(settings.summaries, value); }},
    Setting{"--job", kJobVariable, "WORD",
            "Names this run, for ranks to find each other by (default: the launcher's name)",
            [](Settings&, std::string_view value) { return std::string(value.empty() ? "a word" : ""); }},
    Setting{"--clock", "MPITAP_CLOCK", "auto|system",
            "auto takes the cycle counter where it is steady (default: auto)",
            [](Settings& settings, std::string_view value) {
              return choose(settings.systemClock, value, "system", "auto");
            }},
};

std::string setLeastRanks(Settings& settings, std::string_view value) {
  unsigned ranks = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), ranks);
  if (error != std::errc{} || end != value.end()) return "a number of ranks";
  settings.policy.leastRanks = ranks;
  return {};
}

std::string setLeastTime(Settings& settings, std::string_view value) {
  std::optional<TimeAfterInit> least;
  std::string valid = setTime(least, value);
  if (least) settings.policy.leastTime = least->time;
  return valid;
}

// These have no options.
constexpr std::array kPolicy{
    Setting{.variable = "MPITAP_SITE_SKIP",
            .apply =
                [](Settings& settings, std::string_view value) {
                  settings.policy.skipped = support::splitList(value);
                  return std::string();
                }},
    Setting{.variable = "MPITAP_SITE_LEAST_RANKS", .apply = setLeastRanks},
    Setting{.variable = "MPITAP_SITE_LEAST_TIME", .apply = setLeastTime},
    Setting{.variable = "MPITAP_SITE_KEEP",
            .apply =
                [](Settings& settings, std::string_view value) {
                  return choose(settings.policy.keepsOnlySummary, value, "summary", "trace");
                }},
    Setting{.variable = "MPITAP_SITE_QUIET",
            .apply = [](Settings& settings,
                        std::string_view value) { return setSwitch(settings.policy.isQuiet, value); }},
};

}  // namespace

std::span<const Setting> all() { return kSettings; }

std::string apply(const Setting& setting, std::string_view name, std::string_view value, Settings& settings) {
  value = support::trimmed(value);  // a job script saved with CRLF
  const std::string valid = setting.apply(settings, value);
  return valid.empty() ? ""
                       : std::string(name) + ": '" + std::string(value) + "' is not valid; give " + valid;
}

namespace {

void applyVariable(const Setting& setting, const std::string& name, Settings& settings,
                   std::vector<std::string>& complaints) {
  const std::string value = support::variable(name.c_str());
  if (support::trimmed(value).empty()) return;
  std::string complaint = apply(setting, name, value, settings);
  if (!complaint.empty()) complaints.push_back(std::move(complaint));
}

void applyPolicy(Settings& settings, std::vector<std::string>& complaints) {
  if (!support::variable("MPITAP_OUTPUT").empty() || !support::variable("MPITAP_FORMAT").empty()) return;
  for (const Setting& setting : kPolicy) applyVariable(setting, setting.variable, settings, complaints);
}

}  // namespace

std::string siteVariableOf(const Setting& setting) {
  return kSiteVariable + std::string(setting.variable).substr(std::string_view("MPITAP").size());
}

Settings siteDefaults(std::vector<std::string>& complaints) {
  Settings settings;
  for (const Setting& setting : all()) applyVariable(setting, siteVariableOf(setting), settings, complaints);
  settings.formatsAreNamed = settings.maxSizeIsNamed = false;
  settings.defaultTotal = std::exchange(settings.maxTotal, std::nullopt).value_or(settings.defaultTotal);
  return settings;
}

bool isSiteOff() { return support::lowerCase(support::trimmed(support::variable(kSiteVariable))) == "off"; }

SitePolicy sitePolicy() {
  Settings settings;
  std::vector<std::string> leftToTheBackEnd;
  applyPolicy(settings, leftToTheBackEnd);
  return settings.policy;
}

bool isSkippedBySite() {
  return std::ranges::any_of(sitePolicy().skipped, [](const std::string& pattern) {
    const auto fits = [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; };
    return fits(program_invocation_short_name) || fits(support::programName(support::ownCommand()));
  });
}

std::vector<std::string> allVariables() {
  std::vector<std::string> names{kSiteVariable};
  for (const Setting& setting : all()) names.insert(names.end(), {setting.variable, siteVariableOf(setting)});
  for (const Setting& setting : kPolicy) names.emplace_back(setting.variable);
  return names;
}

Settings fromEnvironment(std::vector<std::string>& complaints) {
  Settings settings = siteDefaults(complaints);
  for (const Setting& setting : all()) applyVariable(setting, setting.variable, settings, complaints);
  applyPolicy(settings, complaints);
  return settings;
}

bool namesFunction(std::string_view typed, std::string_view function) {
  const std::string name = support::lowerCase(typed);
  const std::string wanted = support::lowerCase(function);
  return name == wanted || "mpi_" + name == wanted;
}

std::string complaintAboutExcluded(std::string_view name, std::string_view typed) {
  return std::string(name) + ": '" + std::string(typed) +
         "' is not valid; give local MPI functions, such as MPI_Comm_rank or MPI_Type_size";
}

}  // namespace mpitap::recorder
