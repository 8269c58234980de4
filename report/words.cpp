#include "report/words.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "trace/problems.h"

namespace mpitap::report {
std::string placeWords(const trace::Frame& frame) {
  if (!frame.file.empty() && frame.line > 0) return fmt::format("{}:{}", fileName(frame.file), frame.line);
  if (frame.module.empty()) return "";
  return fmt::format("{}@{:#x}", frame.symbol.empty() ? fileName(frame.module) : bareName(frame.symbol),
                     frame.address);
}

std::string callWords(const CallSite& site) {
  const std::string place = placeWords(site.frame);
  if (place.empty()) return site.function;
  return fmt::format("{} {} {}", site.function, site.frame.line > 0 ? "at" : "in", place);
}

std::string listWords(const std::vector<std::string>& parts) {
  if (parts.size() < 2) return parts.empty() ? "" : parts.front();
  return fmt::format("{} and {}", fmt::join(parts.begin(), parts.end() - 1, ", "), parts.back());
}

}  // namespace mpitap::report
