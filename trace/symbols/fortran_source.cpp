#include "trace/symbols/fortran_source.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <fstream>

#include "support/in_job/text.h"

namespace mpitap::trace {

FortranSource::FortranSource(const std::string& path) {
  const std::string extension = support::lowerCase(path.substr(std::min(path.rfind('.'), path.size())));
  const bool isFixedForm = extension == ".f" || extension == ".for" || extension == ".f77";
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    line = support::lowerCase(line.substr(0, line.find('!')));
    if (isFixedForm && (line.starts_with('c') || line.starts_with('*'))) line.clear();
    std::erase_if(line, absl::ascii_isspace);
    lines_.push_back(std::move(line));
  }
}

int FortranSource::endOfProcedure(int firstLine) const {
  int interfaces = 0;  // whose bodies end like procedures
  for (int line = std::max(firstLine, 0) + 1; line <= std::ssize(lines_); ++line) {
    const std::string& text = lines_[line - 1];
    const auto begins = [&](const char* word) { return text.starts_with(word); };
    if (text.find('=') != std::string::npos) continue;
    if (begins("interface") || begins("abstractinterface")) ++interfaces;
    if (begins("endinterface")) --interfaces;
    if (interfaces == 0 && (text == "end" || text == "contains" || begins("endsubroutine") ||
                            begins("endfunction") || begins("endprogram") || begins("endprocedure")))
      return line;
  }
  return 0;
}

std::vector<int> FortranSource::lostCallsOf(std::string_view procedure, int after, int before,
                                            const std::set<int>& linesWithCode) const {
  const std::string call = "call" + support::lowerCase(procedure);
  std::vector<int> found;
  for (int line = std::max(after, 1); line < before && line <= std::ssize(lines_); ++line) {
    const std::string& text = lines_[line - 1];
    const std::size_t at = text.find(call);
    const char next = at == std::string::npos ? 'a' : text[at + call.size()];
    if (next != '(' && next != '&' && next != '\0') continue;
    // A condition before the call has code of its own.
    const bool isConditional = at > 0 && text[at - 1] == ')';
    if (isConditional || (line != after && !linesWithCode.contains(line))) found.push_back(line);
  }
  return found;
}

}  // namespace mpitap::trace
