#include "analyzer/command/amounts.h"

#include "analyzer/output/words.h"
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
  CHECK(size_text(1023) == "1023 B");
  CHECK(size_text(1024) == "1.00 KiB");
  CHECK(size_text(10239) == "10.0 KiB");
  CHECK(size_text((1 << 20) - 1) == "1.00 MiB");
  CHECK(size_text(2013265920) == "1.88 GiB");
  CHECK(change_text(-(300 << 20)) == "-300 MiB");
}
