#include "replay/request.h"

#include <stdexcept>

namespace mpitap::replay {

std::vector<std::string> Request::toArguments() const {
  std::vector<std::string> arguments{scale, speed ? '=' + *speed : "", grammar, timings, json ? "json" : ""};
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  return arguments;
}

Request Request::fromArguments(const std::vector<std::string>& arguments) {
  constexpr std::size_t kOptions = 5;
  if (arguments.size() <= kOptions) throw std::runtime_error("start the replayer with 'mpitap replay'");
  return {.inputs = {arguments.begin() + kOptions, arguments.end()},
          .scale = arguments[0],
          .speed = arguments[1].empty() ? std::nullopt : std::optional(arguments[1].substr(1)),
          .grammar = arguments[2],
          .timings = arguments[3],
          .json = !arguments[4].empty()};
}

}  // namespace mpitap::replay
