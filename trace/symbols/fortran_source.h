// Finds procedures and calls in a Fortran source file.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::trace {

class FortranSource {
 public:
  // A file that cannot be read has no lines.
  explicit FortranSource(const std::string& path);
  FortranSource() = default;

  bool isBlank(int line) const { return line > 0 && (line > std::ssize(lines_) || lines_[line - 1].empty()); }
  // The line of the END or CONTAINS after the statements of the procedure that begins there; or 0.
  int endOfProcedure(int firstLine) const;
  // The statements that begin between these two lines, and call the procedure. Those that have code under one
  // of their own lines are left out.
  std::vector<int> lostCallsOf(std::string_view procedure, int after, int before,
                               const std::set<int>& linesWithCode) const;

 private:
  std::vector<std::string> lines_;  // in lower case, without comments and blanks
};

}  // namespace mpitap::trace
