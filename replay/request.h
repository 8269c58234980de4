// The options of `mpitap replay`. They pass from the command to the replayer as its arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace mpitap::replay {

// As the user typed them.
struct Request {
  std::vector<std::string> inputs;
  std::string scale = "1";
  std::optional<std::string> speed;
  std::string grammar;  // "new", "old" or empty
  std::string timings;  // a folder, or empty
  bool json = false;

  std::vector<std::string> toArguments() const;
  static Request fromArguments(const std::vector<std::string>& arguments);
};

}  // namespace mpitap::replay
