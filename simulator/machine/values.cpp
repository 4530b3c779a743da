#include "simulator/machine/values.h"

#include <atomic>
#include <utility>

#include "simulator/common/api.h"
#include "simulator/machine/python.h"

namespace simulator {
namespace {

thread_local int64_t count = -1;
thread_local bool is_pytorch_launch = false;
std::atomic<uint64_t> foreign_launches;

// `steps` is (before, kernel, after). In C, so that no frame of ours is on the stack while the kernel runs:
// the recorder would see it, and a traceback would keep the kernel's tensors alive.
void* run_kernel(void* steps, void* arguments, void* given_keywords) {
  static const auto item = python<void*(void*, ssize_t)>("PyTuple_GetItem");
  static const auto call = python<void*(void*, void*, void*)>("PyObject_Call");
  static const auto call_with = python<void*(void*, ...)>("PyObject_CallFunctionObjArgs");
  static const auto release = python<void(void*)>("Py_DecRef");
  static void* const no_keywords = python<void*()>("PyDict_New")();
  void* keywords = given_keywords ? given_keywords : no_keywords;
  void* prepared = call_with(item(steps, 0), arguments, keywords, nullptr);
  void* made = prepared ? call(item(steps, 1), prepared, keywords) : nullptr;
  void* result = made ? call_with(item(steps, 2), made, arguments, keywords, nullptr) : nullptr;
  release(prepared);
  release(made);
  return result;
}

}  // namespace

int64_t expected_count() { return count; }
void announce_pytorch_launch() { is_pytorch_launch = true; }
void count_launch() { foreign_launches += !std::exchange(is_pytorch_launch, false); }

EXPORT void gpumemtrace_simulator_expect_count(int64_t expected) { count = expected; }
EXPORT uint64_t gpumemtrace_simulator_foreign_launches() { return foreign_launches; }

EXPORT void* gpumemtrace_simulator_wrap_kernel(void* steps) {
  constexpr int kTakesKeywords = 3;  // METH_VARARGS | METH_KEYWORDS
  static struct {
    const char* name = "kernel";
    decltype(&run_kernel) function = run_kernel;
    int flags = kTakesKeywords;
    const char* doc = nullptr;
  } method;
  return python<void*(void*, void*, void*)>("PyCFunction_NewEx")(&method, steps, nullptr);
}

}  // namespace simulator
