#include "support/in_job/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <string_view>

#include "support/in_job/libraries.h"
#include "support/in_job/system.h"

namespace mpitap::support {
namespace {

// "python3 -u -m mpi4py -m solver x" runs "solver". Code given by -c is an argument like any other.
std::vector<std::string> pythonScript(std::span<const std::string> words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!word.starts_with('-')) return {word};
    if (word == "-") return {};
    if (word.starts_with("--")) continue;
    const std::size_t letter = word.find_first_of("cmWX");  // the options that take a value
    if (letter == std::string::npos) continue;
    if (word[letter] == 'c') return {};
    std::string value = word.substr(letter + 1);
    if (value.empty() && ++at < words.size()) value = words[at];
    if (word[letter] == 'm' && !value.starts_with("mpi4py")) return {"-m", value};
  }
  return {};
}

struct Interpreter {
  std::string_view name;
  std::string_view extension;  // of its scripts
};

constexpr std::array kInterpreters{Interpreter{"julia", ".jl"}, Interpreter{"perl", ".pl"},
                                   Interpreter{"ruby", ".rb"}, Interpreter{"lua", ".lua"}};

std::vector<std::string> scriptOf(const std::string& program, std::span<const std::string> words) {
  if (fileNameBegins(program, {"python", "pypy"})) return pythonScript(words);
  for (const auto& [name, extension] : kInterpreters) {
    if (!fileNameBegins(program, {name})) continue;
    for (const std::string& word : words) {
      if (word == "-e" || word == "-E" || word.starts_with("--eval")) break;
      if (!word.starts_with('-') && word.ends_with(extension)) return {word};
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> withoutArguments(const std::vector<std::string>& command) {
  if (command.empty()) return {};
  std::vector<std::string> kept = scriptOf(command.front(), std::span(command).subspan(1));
  kept.insert(kept.begin(), command.front());
  return kept;
}

std::string programName(const std::vector<std::string>& command) {
  const std::string path = command.empty() ? "" : withoutArguments(command).back();
  return path.substr(path.rfind('/') + 1);
}

std::vector<std::string> ownCommand() {
  std::vector<std::string> words = commandLine(getpid());
  if (const auto program = std::ranges::find(words, program_invocation_name); program != words.end())
    words.erase(words.begin(), program);
  return words;
}

}  // namespace mpitap::support
