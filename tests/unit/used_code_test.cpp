#include "preload/hooks/used_code.h"

#include <memory>

#include "tests/unit/catch.h"

using gpumemtrace::hooks::UsedCode;

namespace {
constexpr const char *kLaunch = "cuLaunchKernel", *kFunctionLoad = "cuFuncLoad";
constexpr uint64_t kKernel = 0x7000, kContext = 0x100, kOtherContext = 0x200;
}  // namespace

TEST_CASE("a kernel is routine only after its first use by that call, in a context") {
  const auto used = std::make_unique<UsedCode>();
  used->add_context(kContext);
  used->is_new(kLaunch, kKernel, 0);
  CHECK_FALSE(used->is_routine(kLaunch, kKernel));
  CHECK(used->is_new(kLaunch, kKernel, kContext));
  CHECK(used->is_routine(kLaunch, kKernel));
  CHECK_FALSE(used->is_new(kLaunch, kKernel, kContext));
  CHECK_FALSE(used->is_routine(kFunctionLoad, kKernel));
  CHECK_FALSE(used->is_routine(kLaunch, kKernel + 8));
}

TEST_CASE("a kernel is new again in another context") {
  const auto used = std::make_unique<UsedCode>();
  used->add_context(kContext);
  used->is_new(kLaunch, kKernel, kContext);
  SECTION("whose making was seen") { used->add_context(kOtherContext); }
  SECTION("from before a late start") { used->expect_several_contexts(); }
  SECTION("that is met in a launch") { used->is_new(kLaunch, kKernel + 8, kOtherContext); }
  CHECK_FALSE(used->is_new(kLaunch, kKernel, kContext));
  CHECK_FALSE(used->is_routine(kLaunch, kKernel));
  CHECK(used->is_new(kLaunch, kKernel, kOtherContext));
}

TEST_CASE("a kernel is new again in a context that has the handle of one that ended") {
  const auto used = std::make_unique<UsedCode>();
  used->add_context(kContext);
  used->is_new(kLaunch, kKernel, kContext);
  used->end_context();
  used->add_context(kContext);
  CHECK_FALSE(used->is_routine(kLaunch, kKernel));
  CHECK(used->is_new(kLaunch, kKernel, kContext));
}

TEST_CASE("nothing is routine in a context whose making was not seen, since there may be more") {
  const auto used = std::make_unique<UsedCode>();
  CHECK(used->is_new(kLaunch, kKernel, kContext));
  CHECK_FALSE(used->is_routine(kLaunch, kKernel));
}
