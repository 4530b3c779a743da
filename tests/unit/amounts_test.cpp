#include "analyzer/command/amounts.h"

#include <fstream>

#include "analyzer/output/wording/words.h"
#include "tests/unit/catch.h"

using gpumemtrace::parse_size;
using namespace gpumemtrace::analyzer;

TEST_CASE("sizes are read as people type them") {
  for (const char* text :
       {"24GiB", "24 gib", "24g", "24Gi", " 24576 MiB ", "25769803776", "24\u00a0GiB", "\t24g\r"}) {
    CHECK(parse_size(text) == int64_t{24} << 30);
  }
  CHECK(parse_size("24 GB") == 24'000'000'000);
  CHECK(parse_size("1.5k") == 1536);
  for (const char* text : {"", "GiB", "-1", "1e9", "1,5GiB", "24 GiBs", "99999TiB"}) {
    CHECK_THROWS_AS(parse_size(text), std::invalid_argument);
  }
}

TEST_CASE("sizes are shown with three digits") {
  std::ifstream table(TESTS_FOLDER "/sizes.tsv");
  std::string text;
  REQUIRE(std::getline(table, text));
  for (int64_t bytes = 0; table >> bytes >> std::ws && std::getline(table, text);)
    CHECK(size_text(bytes) == text);
  CHECK(table.eof());
  CHECK(change_text(-(300 << 20)) == "-300 MiB");
}
