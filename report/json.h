// What the views that write JSON share.
#pragma once

#include <nlohmann/json.hpp>
#include <ostream>
#include <string>
#include <utility>

#include "analysis/results.h"
#include "report/vocabulary.h"

namespace mpitap::report {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD, and all else outside ASCII an escape.
inline std::string dump(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

// Writes an object a key at a time and its lists an item at a time, since a list may have millions.
class ObjectWriter {
 public:
  explicit ObjectWriter(std::ostream& out) : out_(out) {}

  void value(const char* name, const Json& value) { key(name) << dump(value); }

  // An item that comes out as null is left out.
  void list(const char* name, const auto& items, const auto& jsonOf) {
    key(name) << '[';
    const char* separator = "\n  ";
    for (const auto& item : items) {
      if (const Json json = jsonOf(item); !json.is_null())
        out_ << std::exchange(separator, ",\n  ") << dump(json);
    }
    out_ << ']';
  }

  void close() { out_ << "}\n"; }

 private:
  std::ostream& key(const char* name) {
    return out_ << std::exchange(separator_, ",\n ") << dump(name) << ": ";
  }

  std::ostream& out_;
  const char* separator_ = "{";
};

inline Json siteJson(const trace::Frame& frame) {
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json site{{"symbol", known(frame.symbol)},
            {"file", known(frame.file)},
            {"line", frame.line > 0 ? Json(frame.line) : Json()}};
  if (frame.line == 0 && !frame.module.empty())
    site.update({{"module", frame.module}, {"address", frame.address}});
  return site;
}

Json efficiencyJson(const Efficiency& of);
Json causeJson(const Results& report, const RootCause& cause);

// Adds the least, mean and most among so many ranks to a row.
inline Json withSpread(Json row, const RankSum& time, std::size_t ranks) {
  row.update({{"least_s", seconds(time.least(ranks))},
              {"mean_s", seconds(time.mean(ranks))},
              {"most_s", seconds(time.most)},
              {"most_rank", time.mostRank == kNoRank ? Json() : Json(time.mostRank)}});
  return row;
}

}  // namespace mpitap::report
