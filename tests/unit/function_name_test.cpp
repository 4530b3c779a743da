#include "analyzer/symbols/function_name.h"

#include "tests/unit/catch.h"

using gpumemtrace::analyzer::symbols::function_name;

TEST_CASE("A function is named without its types") {
  CHECK(function_name("main") == "main");
  CHECK(function_name("keep.constprop.0") == "keep");
  CHECK(function_name("cudaMalloc@@libcudart.so.13") == "cudaMalloc");
  CHECK(function_name("_ZNK4Pool4sizeEv.cold") == "Pool::size");
  CHECK(function_name("_ZN12_GLOBAL__N_14growEm") == "grow");
  CHECK(function_name("_ZN4Pool4nameB5cxx11Ev") == "Pool::name");
  CHECK(function_name("_ZNSt6vectorIPcSaIS0_EE9push_backERKS0_") == "std::vector::push_back");
  CHECK(function_name("_Z4makeIfEPKSt6vectorIT_SaIS1_EEm") == "make");
  CHECK(function_name("_Z4makeIfEN12_GLOBAL__N_14PoolEv") == "make");
  CHECK(function_name("_ZZNK4Pool3runEvENKUliE_clEi") == "Pool::run::{lambda#1}::operator()");
  CHECK(function_name("_ZN4PoolnwEm") == "Pool::operator new");
  CHECK(function_name("_ZN4PoollsIiEEvT_") == "Pool::operator<<");
  CHECK(function_name("_Z9operatorsv") == "operators");
  CHECK(function_name("_Znonsense") == "_Znonsense");
}
