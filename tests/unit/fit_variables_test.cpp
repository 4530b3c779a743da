#include "analyzer/fit/variables.h"
#include "tests/unit/catch.h"

using namespace gpumemtrace::analyzer;

TEST_CASE("lists are combined, and one name has a range") {
  const Variation variation = parse_variation({"flag=,--fast", "batch=0..64", "data=../a,../b"},
                                              {"job", "{flag}", "-b{batch}", "{data}"});
  const Range range = variation.range.value_or(Range{-1, -1});
  CHECK((variation.range_name == "batch" && range.low == 0 && range.high == 64));
  std::vector<Words> commands;
  commands.reserve(variation.combinations.size());
  for (const Settings& listed : variation.combinations)
    commands.push_back(command_with({"job", "{flag}", "{data}"}, listed));
  CHECK(commands ==
        std::vector<Words>{
            {"job", "../a"}, {"job", "../b"}, {"job", "--fast", "../a"}, {"job", "--fast", "../b"}});
}

TEST_CASE("only the varied names are replaced, and only once") {
  const Words command{"", "--x={a}", R"({"size": {a}})", "${a}", "f'{other}'", "{b}{a}", "{a"};
  const Variation variation = parse_variation({"a=1 2", "b={a}"}, command);
  CHECK(command_with(command, variation.combinations.at(0)) ==
        Words{"", "--x=1 2", R"({"size": 1 2})", "${a}", "f'{other}'", "{a}1 2", "{a"});
}

TEST_CASE("what cannot be meant is refused, with the cause") {
  const std::pair<Words, const char*> cases[] = {{{"batch"}, "write NAME=LOW..HIGH"},
                                                 {{"=1..2"}, "write NAME=LOW..HIGH"},
                                                 {{"batch="}, "no values"},
                                                 {{"batch=8..1"}, "as in 1..8"},
                                                 {{"batch=1.."}, "two whole numbers"},
                                                 {{"batch=1...8"}, "two whole numbers"},
                                                 {{"batch=0.5..2"}, "two whole numbers"},
                                                 {{"batch=-1..2"}, "two whole numbers"},
                                                 {{"batch=1..4,8"}, "two whole numbers"},
                                                 {{"batch=1-256"}, "as in 1..256"},
                                                 {{"batch=1..99999999999999999999"}, "two whole numbers"},
                                                 {{"batch=1,2,1"}, "'1' is listed twice"},
                                                 {{"batch=1,2", "batch=3"}, "has its values already"},
                                                 {{"batch=1..2", "seq=1..2"}, "only one name"},
                                                 {{"batch=1..2", "seq=1,2"}, "has no {seq}"},
                                                 {{"bacth=1..2"}, "{batch}, but no --vary"},
                                                 {{}, "{batch}, but no --vary"}};
  for (const auto& [options, cause] : cases) {
    std::string refusal;
    try {
      parse_variation(options, {"job", "--batch={batch}"});
    } catch (const std::invalid_argument& error) {
      refusal = error.what();
    }
    INFO(cause << " is not in: " << refusal);
    CHECK(refusal.find(cause) != std::string::npos);
  }
  CHECK_THROWS_AS(parse_variation({"all=,true"}, {"{all}"}), std::invalid_argument);
}
