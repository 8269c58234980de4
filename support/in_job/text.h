// Small text helpers for the job's process, which links no formatting library.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::support {

std::string lowerCase(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string> splitList(std::string_view list);  // at commas; without blanks and repeats
std::string joined(const std::vector<std::string>& words, std::string_view separator);
// Nanoseconds, from "1.5s", "20 ms", "2m30s" or a bare number of seconds. Nothing past a century.
std::optional<std::int64_t> parseDuration(std::string_view text);

// The variable's value; empty if it is not set.
std::string variable(const char* name);
std::string temporaryFolder();

}  // namespace mpitap::support
