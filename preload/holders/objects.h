// Reads Python's objects in place, past any `__getattr__`, property or metaclass. All of it needs the
// GIL, and every pointer is borrowed unless it is in a Reference.
#pragma once
#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "preload/cpython/interpreter.h"

namespace gpumemtrace::holders {

using cpython::field, cpython::Object, cpython::python, cpython::type_of;

struct Release {
  void operator()(Object* object) const { python.decref(object); }
};
using Reference = std::unique_ptr<Object, Release>;

// Takes the result of a call into Python. Null if that is None or the call has failed.
Reference result_of(Object* result);
// A new reference to a borrowed object. Null if that is None.
Reference borrowed(Object* object);

// The tables take the low bits, in which addresses do not differ.
struct AddressHash {
  size_t operator()(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> 32; }
  size_t operator()(const void* key) const { return (*this)(reinterpret_cast<uint64_t>(key)); }
};
template <class Key, class Value>
using AddressMap = tsl::robin_map<Key, Value, AddressHash>;
template <class Key>
using AddressSet = tsl::robin_set<Key, AddressHash>;

// Offsets after the header, which is longer in a free-threaded build.
enum Offset : size_t {
  kSize = 0,
  kCellContents = 0,
  kTypeName = 8,
  kTypeFlags = 152,
  kTypeTraverse = 168,
  kTypeMembers = 224,
  kTypeGetters = 232,
  kTypeDictionary = 248,
  kTypeDescriptorGet = 256,
  kTypeDescriptorSet = 264,
  kTypeIsCollected = 312,
  kTypeMro = 328,
};

template <class T = Object*>
T slot(Object* object, Offset offset) {
  return field<T>(object, python.header_bytes + offset);
}

enum TypeFlag : unsigned long {
  kIsHeapType = 1 << 9,
  kIsCollected = 1 << 14,
  kIsInteger = 1 << 24,
  kIsList = 1 << 25,
  kIsTuple = 1 << 26,
  kIsDict = 1 << 29,
  kIsException = 1 << 30,
  kIsType = 1UL << 31,
};

inline bool has_flag(Object* type, unsigned long flags) {
  return slot<unsigned long>(type, kTypeFlags) & flags;
}
inline bool is(Object* object, unsigned long flags) { return object && has_flag(type_of(object), flags); }
inline bool is_instance(Object* object, Object* type) { return python.is_subtype(type_of(object), type); }
inline bool is_free_threaded() { return python.header_bytes > 2 * sizeof(void*); }

// Whether the collector follows it, for an object that is no type. Any other can hold no tensor in our sight.
inline bool is_tracked(Object* object) {
  constexpr size_t kCollectorsBits = 11;
  if (!is(object, kIsCollected)) return false;
  const auto is_collected = slot<int (*)(Object*)>(type_of(object), kTypeIsCollected);
  if (is_collected && !is_collected(object)) return false;
  return is_free_threaded() ? field<char>(object, kCollectorsBits) & 1
                            : reinterpret_cast<void**>(object)[-2] != nullptr;
}

inline int64_t reference_count(Object* object) {
  constexpr size_t kOwnersCount = 12, kSharedCount = 16;
  constexpr int64_t kDeferred = INT64_MAX / 8;
  if (!is_free_threaded()) return field<uint32_t>(object, 0);
  const int64_t count = field<uint32_t>(object, kOwnersCount) + (field<int64_t>(object, kSharedCount) >> 2);
  return count > kDeferred / 2 ? count - kDeferred : count;
}

// Gives `iterate` a C callback that calls `visit` until that returns false, and says whether it never did.
// An exception is carried around the C frames in between, which our unwinder must not enter.
template <class Iterate, class Visit>
bool visit_through_c(Iterate iterate, int to_go_on, Visit visit) {
  struct State {
    Visit& visit;
    int to_go_on;
    bool has_stopped = false;
    std::exception_ptr error{};
  } state{visit, to_go_on};
  const auto callback = [](Object* object, void* data) noexcept -> int {
    State& state = *static_cast<State*>(data);
    try {
      state.has_stopped = state.has_stopped || !state.visit(object);
    } catch (...) {
      state.error = std::current_exception();
      state.has_stopped = true;
    }
    return state.has_stopped ? !state.to_go_on : state.to_go_on;
  };
  iterate(+callback, &state);
  if (state.error) std::rethrow_exception(state.error);
  return !state.has_stopped;
}

// Whether `test` holds for all that a tracked object refers to, as the collector sees it.
template <class Test>
bool all_referents(Object* object, Test test) {
  const auto traverse = slot<int (*)(Object*, cpython::Visitor*, void*)>(type_of(object), kTypeTraverse);
  const auto iterate = [&](cpython::Visitor* visitor, void* data) { return traverse(object, visitor, data); };
  return !traverse || visit_through_c(iterate, 0, [&](Object* child) { return !child || test(child); });
}

// Every object that the collector follows, for which `test` holds. `gc.get_objects` would call audit hooks.
std::vector<Object*> tracked_objects(const std::function<bool(Object*)>& test);

template <class Visit>
void for_each_item(Object* dictionary, Visit visit) {
  Object *key = nullptr, *value = nullptr;
  for (ssize_t position = 0; python.next_item(dictionary, &position, &key, &value);) visit(key, value);
}

// Empty unless it is a tuple, or a plain `str`.
std::span<Object* const> items_of(Object* tuple);
std::string_view text_of(Object* string);

// 0 for anything but a positive `int` of at most 63 bits.
int64_t positive_integer(Object* number);

// The value under a key, or null, also where that is no dict.
Object* item_of(Object* dictionary, const char* key);

// The attributes of an instance, or null. From Python 3.11 this makes the dict, if they lay in the object.
Object* attributes_of(Object* instance);

std::string_view name_of_type(Object* type);
std::string qualified_name_of(Object* type);

// An attribute that a type computes in C.
struct Getter {
  const char* name;
  Object* (*get)(Object*, void*);
  int (*set)(Object*, Object*, void*);
  void *documentation, *closure;

  Reference of(Object* object) const { return result_of(get(object, closure)); }
};
// Of the type and its bases, nearest first.
std::vector<const Getter*> getters_of(Object* type);
const Getter* find_getter(Object* type, std::string_view name);

// An attribute that lies in the instance: one of `__slots__`, or a field of a type written in C.
struct Member {
  const char* name;
  int type;
  ssize_t offset;
  int flags;
  const char* documentation;
};
// Those that hold objects.
std::vector<const Member*> members_of(Object* type);

}  // namespace gpumemtrace::holders
