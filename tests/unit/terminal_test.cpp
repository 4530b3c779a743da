#include "analyzer/output/io/terminal.h"

#include "tests/unit/catch.h"

using gpumemtrace::analyzer::printable;

TEST_CASE("only whole characters that control nothing are printed") {
  CHECK(printable("é 実験 \U0001f600") == "é 実験 \U0001f600");
  CHECK(printable("\t\x7f\xc2\x85") == R"(\x09\x7f\xc2\x85)");
  CHECK(printable("\xc0\x9b\xe0\x80\x9b\xf0\x80\x80\x9b") == R"(\xc0\x9b\xe0\x80\x9b\xf0\x80\x80\x9b)");
  CHECK(printable("\xed\xa0\x80\xf4\x90\x80\x80\xe5\xae") == R"(\xed\xa0\x80\xf4\x90\x80\x80\xe5\xae)");
  CHECK(printable("\u2028") == R"(\xe2\x80\xa8)");
}
