// What all pages share: their files as the build embedded them, and the frame around their data.
#pragma once

#include <string>
#include <string_view>

#include "report/json.h"
#include "report/table.h"

namespace mpitap::report {

extern const std::string_view kPageMarkup;
extern const std::string_view kPageScript;
extern const std::string_view kScalingMarkup;
extern const std::string_view kScalingScript;
extern const std::string_view kJobsMarkup;
extern const std::string_view kJobsScript;
extern const std::string_view kPageStyle;
extern const std::string_view kPlottingLibrary;  // empty if the build did not find it

constexpr std::size_t kLongestSentence = 600;

// The first rows, up to a size.
Json tableJson(const Table& table);

enum class Connects : bool { Never, ToItsServer };

std::string pageOf(std::string_view markup, std::string_view script, const Json& data, Connects connects);

}  // namespace mpitap::report
