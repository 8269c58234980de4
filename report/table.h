// A table, whether for a terminal or a page.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "analysis/detail/worst.h"
#include "analysis/profile/rank_sum.h"
#include "analysis/span.h"
#include "report/vocabulary.h"

namespace mpitap::report {

struct Cell {
  std::string text;              // fit to print
  std::optional<double> number;  // what it sorts by; a number is set flush right
};

Cell textCell(const std::string& usersText);
Cell timeCell(Time time);
Cell countCell(std::uint64_t count);
Cell bytesCell(std::uint64_t bytes);
Cell percentCell(double fraction);
// The columns "least", "mean", "most" and "on rank", among so many ranks.
std::vector<Cell> spreadCells(const RankSum& time, std::size_t ranks);

struct Table {
  struct Order {
    std::size_t column;
    bool descending;
  };

  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
  std::size_t leftOut = 0;
  std::vector<Subject> subjects = {};  // of the rows, if they have instances in the trace
  // A page marks the rows' order, and says which rows depart from it.
  std::optional<Order> order = Order{0, true};
  const char* remark = "";

  // Makes a row of each of the first `most` items.
  void fill(const auto& items, std::size_t most, const auto& rowOf) {
    for (const auto& item : items) {
      if (rows.size() == most) break;
      rows.push_back(rowOf(item));
    }
    leftOut = std::size(items) - rows.size();
  }

  void fill(const auto& items, std::size_t most, const auto& subjectOf, const auto& rowOf) {
    fill(items, most, [&](const auto& item) {
      subjects.push_back(subjectOf(item));
      return rowOf(item);
    });
  }
};

struct TextStyle {
  std::size_t rows;  // of each table, at most
  bool color;
  std::size_t width = SIZE_MAX;  // of the terminal
};

void writeHeading(std::ostream& out, const std::string& heading, const TextStyle& style);
// Breaks the text at spaces to fit the width, and sets later lines under the first.
void writeParagraph(std::ostream& out, const std::string& lead, const std::string& text,
                    const TextStyle& style);
// Writes nothing if the table has no rows. A row that is too wide goes on in a further line.
void writeTable(std::ostream& out, const Table& table, const TextStyle& style);

}  // namespace mpitap::report
