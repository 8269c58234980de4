#include "report/database/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cstring>
#include <stdexcept>

#include "support/in_job/escape.h"

namespace mpitap::report {

void SqliteFile::Closer::operator()(sqlite3* database) const { sqlite3_close_v2(database); }
void SqliteFile::Inserter::Finalizer::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

// Nobody else knows the file yet, and some parallel file systems have no locks.
SqliteFile::SqliteFile(const std::filesystem::path& path) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(std::filesystem::absolute(path).c_str(), &opened,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, "unix-none");
  database_.reset(opened);
  require(status == SQLITE_OK);
  execute("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
}

void SqliteFile::require(bool succeeded) const {
  if (succeeded) return;
  const int cause = sqlite3_system_errno(database_.get());
  throw std::runtime_error(std::string("cannot write the database: ") + sqlite3_errmsg(database_.get()) +
                           (cause != 0 ? std::string(": ") + std::strerror(cause) : ""));
}

void SqliteFile::execute(const std::string& statements) const {
  require(sqlite3_exec(database_.get(), statements.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
}

sqlite3_stmt* SqliteFile::prepare(const std::string& statement) const {
  sqlite3_stmt* prepared = nullptr;
  require(sqlite3_prepare_v2(database_.get(), statement.c_str(), -1, &prepared, nullptr) == SQLITE_OK);
  return prepared;
}

void SqliteFile::commit() {
  for (Inserter& inserter : inserters_) inserter.flush();
  execute("COMMIT");
}

SqliteFile::Inserter::Inserter(const SqliteFile& file, std::string table)
    : file_(file), table_(std::move(table)), statement_(file.prepare("SELECT * FROM " + table_)) {
  constexpr std::size_t kMostParameters = 999;  // in SQLite before 3.32
  columns_ = static_cast<std::size_t>(sqlite3_column_count(statement_.get()));
  prepare(kMostParameters / columns_);
  texts_.resize(values_.size());
}

// With OR FAIL, SQLite need not be able to undo the statement.
void SqliteFile::Inserter::prepare(std::size_t rows) {
  const std::string row = fmt::format("({})", fmt::join(std::vector(columns_, '?'), ","));
  statement_.reset(file_.prepare(
      fmt::format("INSERT OR FAIL INTO {} VALUES {}", table_, fmt::join(std::vector(rows, row), ","))));
  values_.resize(rows * columns_);
}

void SqliteFile::Inserter::add(const std::string& usersText) {
  if (usersText.empty()) return add(std::nullopt);
  std::string& text = texts_[used_++];
  text = support::legible(usersText);
  set({Value::Kind::Text, 0, text.c_str()});
}

void SqliteFile::Inserter::set(const Value& value) {
  values_[used_ - 1] = value;
  bind(used_ - 1);
}

void SqliteFile::Inserter::bind(std::size_t index) {
  const Value& value = values_[index];
  const int parameter = static_cast<int>(index + 1);
  switch (value.kind) {
    case Value::Kind::Null: sqlite3_bind_null(statement_.get(), parameter); break;
    case Value::Kind::Number: sqlite3_bind_int64(statement_.get(), parameter, value.number); break;
    case Value::Kind::Real: sqlite3_bind_double(statement_.get(), parameter, value.real); break;
    case Value::Kind::Text: sqlite3_bind_text(statement_.get(), parameter, value.text, -1, SQLITE_STATIC);
  }
}

void SqliteFile::Inserter::insert() {
  file_.require(sqlite3_step(statement_.get()) == SQLITE_DONE);
  sqlite3_reset(statement_.get());
  used_ = 0;
}

void SqliteFile::Inserter::flush() {
  if (used_ == 0) return;
  prepare(used_ / columns_);
  for (std::size_t index = 0; index < used_; ++index) bind(index);
  insert();
}

}  // namespace mpitap::report
