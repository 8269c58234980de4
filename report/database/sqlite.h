// A new SQLite file that is only ever added to. Every failure is an exception that gives the cause.
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace mpitap::report {

class SqliteFile {
 public:
  // Running a statement costs more than a row does, so each statement inserts many rows.
  class Inserter {
   public:
    Inserter(const SqliteFile& file, std::string table);

    // A number, a text, or an optional one of those for each column.
    void operator()(const auto&... values) {
      (add(values), ...);
      if (used_ == values_.size()) insert();
    }

   private:
    friend class SqliteFile;
    struct Value {
      enum class Kind : std::uint8_t { Null, Number, Real, Text } kind = Kind::Null;
      std::int64_t number = 0;
      const char* text = nullptr;
      double real = 0;
    };
    struct Finalizer {
      void operator()(sqlite3_stmt* statement) const;
    };

    // A statement keeps its parameters, and most columns repeat from row to row.
    void add(std::int64_t number) {
      const Value& before = values_[used_++];
      if (before.kind != Value::Kind::Number || before.number != number) set({Value::Kind::Number, number});
    }
    void add(std::floating_point auto real) {
      ++used_;
      set({.kind = Value::Kind::Real, .real = real});
    }
    void add(const char* lasting) {
      const Value& before = values_[used_++];
      if (before.text != lasting) set({Value::Kind::Text, 0, lasting});
    }
    void add(std::nullopt_t) {
      if (values_[used_++].kind != Value::Kind::Null) set({});
    }
    void add(const std::string& usersText);
    template <class Inner>
    void add(const std::optional<Inner>& value) {
      value ? add(*value) : add(std::nullopt);
    }
    void set(const Value& value);
    void bind(std::size_t index);
    void prepare(std::size_t rows);
    void insert();
    void flush();

    const SqliteFile& file_;
    std::string table_;
    std::size_t columns_ = 0;
    std::vector<Value> values_;       // the statement's parameters
    std::vector<std::string> texts_;  // likewise; the room for users' texts
    std::size_t used_ = 0;
    std::unique_ptr<sqlite3_stmt, Finalizer> statement_;
  };

  explicit SqliteFile(const std::filesystem::path& path);

  void execute(const std::string& statements) const;
  Inserter& inserterOf(const std::string& table) { return inserters_.emplace_back(*this, table); }
  // Ends the transaction, with the rows that the inserters still hold.
  void commit();

 private:
  struct Closer {
    void operator()(sqlite3* database) const;
  };

  void require(bool succeeded) const;
  sqlite3_stmt* prepare(const std::string& statement) const;

  std::unique_ptr<sqlite3, Closer> database_;
  std::deque<Inserter> inserters_;
};

}  // namespace mpitap::report
