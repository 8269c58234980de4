#include "cli/formats.h"

#include <sys/resource.h>

#include <csignal>
#include <stdexcept>

#include "writers/otf2.h"
#include "writers/paje.h"
#include "writers/perfetto.h"

namespace mpitap::cli {
namespace fs = std::filesystem;
namespace {

Converted toOtf2(const trace::Job& job, const fs::path& anchor, const FormatOptions&) {
  writers::Team alone;
  return {writers::writeOtf2(job, anchor, alone)};
}

Converted toPaje(const trace::Job& job, const fs::path& file, const FormatOptions&) {
  return {writers::writePaje(job, file)};
}

Converted toPerfetto(const trace::Job& job, const fs::path& file, const FormatOptions&) {
  return {writers::writePerfetto(job, file)};
}

const std::vector<Format>& formats() {
  static const std::vector<Format> all{{"otf2", "traces.otf2", toOtf2},
                                       {"paje", "trace.paje", toPaje},
                                       {"perfetto", "trace.pftrace", toPerfetto}};
  return all;
}

}  // namespace

std::vector<std::string> formatNames() {
  std::vector<std::string> names;
  for (const Format& format : formats()) names.push_back(format.name);
  return names;
}

const Format& formatNamed(const std::string& name) {
  for (const Format& format : formats()) {
    if (format.name == name) return format;
  }
  throw std::runtime_error("there is no format '" + name + "'");
}

void prepareToWrite() {
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace mpitap::cli
