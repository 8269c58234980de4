#include "report/database/sqlite.h"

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
  execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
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

SqliteFile::Inserter SqliteFile::inserterOf(const std::string& table) const {
  const Inserter all(*this, prepare("SELECT * FROM " + table));
  std::string values = "?";
  for (int column = 1; column < sqlite3_column_count(all.statement_.get()); ++column) values += ", ?";
  return {*this, prepare("INSERT INTO " + table + " VALUES (" + values + ")")};
}

void SqliteFile::Inserter::bind(int column, std::int64_t number) {
  sqlite3_bind_int64(statement_.get(), column, number);
}

void SqliteFile::Inserter::bind(int column, const char* lasting) {
  sqlite3_bind_text(statement_.get(), column, lasting, -1, SQLITE_STATIC);
}

void SqliteFile::Inserter::bind(int column, const std::string& usersText) {
  if (usersText.empty()) return bind(column, std::nullopt);
  sqlite3_bind_text(statement_.get(), column, support::legible(usersText).c_str(), -1, SQLITE_TRANSIENT);
}

void SqliteFile::Inserter::bind(int column, std::nullopt_t) { sqlite3_bind_null(statement_.get(), column); }

void SqliteFile::Inserter::insert() {
  file_.require(sqlite3_step(statement_.get()) == SQLITE_DONE);
  sqlite3_reset(statement_.get());
}

}  // namespace mpitap::report
