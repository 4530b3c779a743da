#include "analyzer/command/gpus.h"

#include "tests/unit/catch.h"

using namespace gpumemtrace::analyzer;

TEST_CASE("cards are read as people type them") {
  const std::pair<const char*, const char*> cases[] = {{"6xA100-40GB", "6 x A100-40GB"},
                                                       {"6 X a100 40 gb", "6 x A100-40GB"},
                                                       {"8×NVIDIA A100-SXM4-80GB", "8 x A100-80GB"},
                                                       {"2*a100_80g", "2 x A100-80GB"},
                                                       {"A100 80GB PCIe", "1 x A100-80GB"},
                                                       {"A100-SXM-40GB", "1 x A100-40GB"},
                                                       {"NVIDIA H100 80GB HBM3", "1 x H100"},
                                                       {"h100:8", "8 x H100"},
                                                       {"H200 x 4", "4 x H200"},
                                                       {"Tesla V100-SXM2-32GB", "1 x V100-32GB"},
                                                       {"t4", "1 x T4"},
                                                       {"a10g", "1 x A10G"},
                                                       {"A10G-24GB", "1 x A10G"},
                                                       {"A10 24G", "1 x A10"},
                                                       {"L40", "1 x L40"},
                                                       {"2x4090", "2 x RTX-4090"},
                                                       {"GeForce RTX 3090", "1 x RTX-3090"},
                                                       {"RTX5090x2", "2 x RTX-5090"},
                                                       {"A6000", "1 x RTX-A6000"},
                                                       {"24GB", "1 x 22.4 GiB"},
                                                       {"24 gb", "1 x 22.4 GiB"},
                                                       {"24G", "1 x 24.0 GiB"},
                                                       {"22.5GiB", "1 x 22.5 GiB"},
                                                       {"24576MiB", "1 x 24.0 GiB"},
                                                       {"24GiB x2", "2 x 24.0 GiB"},
                                                       {"6 X 40GiB", "6 x 40.0 GiB"},
                                                       {"2x24\u00a0GiB\r", "2 x 24.0 GiB"},
                                                       {"\t2xT4\r\n", "2 x T4"},
                                                       {"1x4090MiB", "1 x 3.99 GiB"},
                                                       {"1x4090GiB", "1 x 3.99 TiB"}};
  for (const auto& [typed, meant] : cases) CHECK(parse_gpus(typed).text() == meant);
}

TEST_CASE("a card is not taken for another of a like name") {
  for (const char* text : {"A100", "2xV100", "H100-NVL", "H100-94GB", "A100-20GB", "GH200", "RTX 4090 Laptop",
                           "3090 Ti", "RTX 6000", "1x4080", "0xT4", "T4:1000000", "24", "GB", "NVIDIA"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_gpus(text), std::invalid_argument);
  }
}

TEST_CASE("a card's context is near what was measured on it") {
  const std::pair<const char*, int64_t> measured_mib[] = {
      {"T4", 105}, {"L4", 195}, {"RTX-3090", 256}, {"RTX-4090", 399}, {"A100-80GB", 420}, {"H100", 522}};
  for (const auto& [card, mib] : measured_mib) {
    CAPTURE(card);
    CHECK(std::abs((parse_gpus(card).context_bytes() >> 20) - mib) <= 15);
  }
  for (const Card& card : cards()) CHECK(card.context_bytes() < card.capacity_mib << 15);
  CHECK(parse_gpus("24GiB").context_bytes() == 530 << 20);
}
