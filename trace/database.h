// SQLite with ownership, typed values and exceptions.
#pragma once
#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "trace/format.h"
#include "trace/named.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpumemtrace::trace {

struct SqliteError : Error {
  explicit SqliteError(sqlite3* connection);
  int code;  // extended
};

class Statement {
 public:
  Statement(sqlite3* connection, const std::string& sql);

  template <class... Values>
  void run(const Values&... values) {
    int index = 0;
    (bind(++index, values), ...);
    step();
  }

  // Reads the next row into the references. False after the last.
  template <class... Values>
  bool next(std::tuple<Values&...> row) {
    if (!step()) return false;
    int index = 0;
    std::apply([&](auto&... values) { (read(index++, values), ...); }, row);
    return true;
  }

 private:
  bool step();

  void bind(int index, int64_t value);
  void bind(int index, std::string_view value);
  void bind(int index, std::nullopt_t);
  void bind(int index, Named auto value) { bind(index, name_of(value)); }
  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind(index, std::nullopt);
  }

  bool is_null(int index);
  int64_t integer(int index);
  void read(int index, std::string& out);
  template <Named Enum>
  void read(int index, Enum& out) {
    std::string name;
    read(index, name);
    const auto value = named<Enum>(name);
    if (!value) throw Error("unknown name '" + name + "'");
    out = *value;
  }
  template <std::integral T>
  void read(int index, T& out) {
    out = static_cast<T>(integer(index));
  }
  template <class T>
  void read(int index, std::optional<T>& out) {
    is_null(index) ? out.reset() : read(index, out.emplace());
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  // kUnlocked takes no lock and ignores the journal, so a commit can tear what it reads.
  enum class Access { kRead, kWrite, kUnlocked };

  // The file must exist.
  Database(const std::string& path, Access access);

  void execute(const std::string& sql);
  Statement& prepared(const std::string& sql);
  Statement statement(const std::string& sql) { return {connection_.get(), sql}; }
  int64_t integer(const std::string& query);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, Statement> statements_;
};

}  // namespace gpumemtrace::trace
