// A symmetric, positive definite matrix, of which each row is kept from its first entry to the diagonal.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace mpitap::trace {

class ProfileMatrix {
 public:
  explicit ProfileMatrix(std::span<const std::size_t> firstColumns) {
    rows_.reserve(firstColumns.size());
    for (const std::size_t first : firstColumns) rows_.emplace_back(rows_.size() + 1 - first);
  }

  // The column is not past the row.
  double& at(std::size_t row, std::size_t column) { return rows_[row][column - first(row)]; }

  // Cholesky's factor has the same profile, so it takes the matrix's place.
  std::vector<double> solve(std::vector<double> x) && {
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      factor(row);
      for (std::size_t column = first(row); column < row; ++column) x[row] -= at(row, column) * x[column];
      x[row] /= at(row, row);
    }
    for (std::size_t row = rows_.size(); row-- != 0;) {
      x[row] /= at(row, row);
      for (std::size_t column = first(row); column < row; ++column) x[column] -= at(row, column) * x[row];
    }
    return x;
  }

 private:
  std::size_t first(std::size_t row) const { return row + 1 - rows_[row].size(); }

  void factor(std::size_t row) {
    const double leastPivot = 1e-13 * at(row, row);  // less is rounding, and may be negative
    for (std::size_t column = first(row); column <= row; ++column) {
      double rest = at(row, column);
      for (std::size_t k = std::max(first(row), first(column)); k < column; ++k)
        rest -= at(row, k) * at(column, k);
      at(row, column) = column < row ? rest / at(column, column) : std::sqrt(std::max(rest, leastPivot));
    }
  }

  std::vector<std::vector<double>> rows_;
};

}  // namespace mpitap::trace
