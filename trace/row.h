#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "trace/layer.h"

// Names a struct's table and lists its members in the order of the table's columns.
#define TRACE_ROW(table, ...)                      \
  static constexpr const char* kTable = #table;    \
  auto columns() { return std::tie(__VA_ARGS__); } \
  auto columns() const { return std::tie(__VA_ARGS__); }
