// The functions that we give NVTX. They put ranges on the queue, in order with the allocations inside them.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <span>
#include <string>
#include <utility>

#include "preload/hooks/fork_safe_note.h"
#include "preload/hooks/nvtx_callers.h"
#include "preload/hooks/nvtx_names.h"
#include "preload/system/job_thread.h"
#include "preload/system/utf8.h"

namespace gpumemtrace::hooks {
namespace {

using trace::Action;
using trace::RangeName;

// Libraries that are linked into the job's own modules, or written in Python, are told by their domains.
constexpr std::array kLibraryDomains{"CCCL", "DeepSpeed", "NCCL", "NVSHMEM", "TSL", "TensorRT"};
constexpr uint64_t kLibraryDomain = 1;

void note_range(Action action, const trace::EntryPoint& entry, uint64_t owner, uint64_t domain) {
  note_despite_forks({.action = action, .address = owner, .detail = domain, .entry = &entry});
}

std::string_view text_of(const char* text) { return {text, text ? strnlen(text, kLongestRangeText) : 0}; }

std::string text_of(const wchar_t* text) {
  std::string out;
  for (const wchar_t wide : std::span(text, text ? wcsnlen(text, kLongestRangeText) : 0))
    append_utf8(out, static_cast<uint32_t>(wide) <= 0x10ffff ? wide : '?');
  return out;
}

template <class Letter>
const RangeName& name_in(const Letter* text) try {
  return range_named(text_of(text));
} catch (const std::bad_alloc&) {
  return range_named({});
}

const RangeName& name_in(const nvtxEventAttributes_t* attributes) {
  if (!attributes) return range_named({});
  const nvtxMessageValue_t& message = attributes->message;
  if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) return name_in(message.ascii);
  if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) return name_in(message.unicode);
  if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED && message.registered)
    return *reinterpret_cast<const RangeName*>(message.registered);
  return range_named({});
}

// A handle is only ever compared, so the name's hash will do, and nothing is kept.
template <class Letter>
uint64_t create_domain(const Letter* name) try {
  const auto text = text_of(name);
  if (std::ranges::find(kLibraryDomains, text) != kLibraryDomains.end()) return kLibraryDomain;
  return std::hash<std::string_view>()(text) >> 1 | 2;
} catch (const std::bad_alloc&) {
  return kLibraryDomain;
}

template <class Letter>
const RangeName* register_string(uint64_t domain, const Letter* text) {
  return &(domain == kLibraryDomain ? range_named({}) : name_in(text));
}

// An autograd thread has a stack of ranges of its own, whichever thread it works for.
uint64_t this_thread() {
  job_thread.number();
  return job_thread.own_number;
}

// A bit for each open range of the default domain, the innermost lowest: whether it was left out.
constinit thread_local uint64_t left_out = 0;

// Both return what they would without a tool.
template <class Message>
int push_in(uint64_t domain, const Message* message) {
  const bool is_left_out = domain ? domain == kLibraryDomain : is_pushed_by_deepspeed();
  if (!domain) left_out = left_out << 1 | uint64_t{is_left_out};
  if (!is_left_out) note_range(Action::kEnter, name_in(message), this_thread(), domain);
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop_in(uint64_t domain) {
  const bool is_left_out = domain ? domain == kLibraryDomain : std::exchange(left_out, left_out >> 1) & 1;
  if (!is_left_out) note_range(Action::kReturn, trace::kEndOfRange, this_thread(), domain);
  return NVTX_NO_PUSH_POP_TRACKING;
}

constinit std::atomic<nvtxRangeId_t> last_range_id{0};

template <class Message>
nvtxRangeId_t start_in(uint64_t domain, const Message* message) {
  if (domain == kLibraryDomain) return 0;
  const nvtxRangeId_t id = ++last_range_id;
  note_range(Action::kEnter, name_in(message), id, trace::kStartedRange);
  return id;
}

void end_in(uint64_t /*domain*/, nvtxRangeId_t id) {
  if (id) note_range(Action::kReturn, trace::kEndOfRange, id, trace::kStartedRange);
}

template <class Message>
int push(const Message* message) {
  return push_in(0, message);
}
int pop() { return pop_in(0); }

template <class Message>
nvtxRangeId_t start(const Message* message) {
  return start_in(0, message);
}
void end(nvtxRangeId_t id) { end_in(0, id); }

// Older copies of NVTX have fewer functions.
class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (!callbacks.GetModuleFunctionTable(module, &slots_, &size_)) size_ = 0;
  }
  void set(unsigned id, auto* function) {
    if (id < size_ && slots_[id]) *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks this name up
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (!callbacks) return 0;
  FunctionTable plain(*callbacks, NVTX_CB_MODULE_CORE), domains(*callbacks, NVTX_CB_MODULE_CORE2);
  plain.set(NVTX_CBID_CORE_RangePushA, &push<char>);
  plain.set(NVTX_CBID_CORE_RangePushW, &push<wchar_t>);
  plain.set(NVTX_CBID_CORE_RangePushEx, &push<nvtxEventAttributes_t>);
  plain.set(NVTX_CBID_CORE_RangePop, &pop);
  plain.set(NVTX_CBID_CORE_RangeStartA, &start<char>);
  plain.set(NVTX_CBID_CORE_RangeStartW, &start<wchar_t>);
  plain.set(NVTX_CBID_CORE_RangeStartEx, &start<nvtxEventAttributes_t>);
  plain.set(NVTX_CBID_CORE_RangeEnd, &end);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &create_domain<char>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &create_domain<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<char>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in<nvtxEventAttributes_t>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<nvtxEventAttributes_t>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  return 1;
}

}  // namespace gpumemtrace::hooks
