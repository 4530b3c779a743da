#include "analyzer/symbols/dwarf_names.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "analyzer/symbols/function_name.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

using Addresses = std::set<uint64_t>;

const char* text_attribute(Dwarf_Die& entry, int name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die& entry, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) == 0 ? value : 0;
}

std::optional<std::string> function_of(Dwarf_Die& entry) {
  for (const int name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const char* symbol = text_attribute(entry, name)) return function_name(symbol);
  }
  const char* name = text_attribute(entry, DW_AT_name);
  if (!name) return std::nullopt;
  const std::string_view whole = name;
  return std::string(whole.starts_with("operator") ? whole : whole.substr(0, whole.find('<')));
}

// The linker leaves the code that it discarded at address 0, where its ranges can overlap real code.
Addresses covered_by(Dwarf_Die& entry, const Addresses& addresses, uint64_t& discarded_end) {
  Addresses covered;
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    if (start == 0) {
      discarded_end = std::max(discarded_end, end);
    } else if (start < end) {
      covered.insert(addresses.lower_bound(start), addresses.lower_bound(end));
    }
  }
  return covered;
}

// One compilation unit, walked once for all its addresses. dwarf_getscopes would walk it for each, and
// misses a lambda whose entry lies within another function's.
class Unit {
 public:
  // With -gsplit-dwarf the entries are in a unit of their own, and the lines stay with the skeleton.
  Unit(Dwarf_Die unit, Dwarf_Die entries, Addresses addresses)
      : unit_(unit), entries_(entries), addresses_(std::move(addresses)) {
    walk(entries_, {}, 0);
  }

  void add_names(NamesByAddress& out) {
    for (const uint64_t address : addresses_) {
      std::vector<Dwarf_Die>& scopes = scopes_[address];
      Names names{line_at(address)};
      for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
        names.back().function = function_of(*scope);
        if (scope + 1 != scopes.rend()) names.push_back(call_of(*scope));
      }
      if (names.back().function || names.back().line) out[address] = std::move(names);
    }
  }

 private:
  static constexpr int kDeepest = 1000;

  // `inside` are the addresses in the function that `parent` is a part of.
  void walk(Dwarf_Die& parent, const Addresses& inside, int depth) {
    Dwarf_Die entry;
    if (depth > kDeepest || dwarf_child(&parent, &entry) != 0) return;
    do {
      const int tag = dwarf_tag(&entry);
      if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) {
        walk(entry, inside, depth + 1);
        continue;
      }
      const Addresses covered =
          covered_by(entry, tag == DW_TAG_subprogram ? addresses_ : inside, discarded_end_);
      for (const uint64_t address : covered) {
        if (tag == DW_TAG_subprogram) scopes_[address].clear();
        scopes_[address].push_back(entry);
      }
      if (tag == DW_TAG_subprogram || !covered.empty()) walk(entry, covered, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
  }

  Name place(const char* file, int64_t line, int column) {
    if (!file || line <= 0) return {};
    const char* folder = text_attribute(unit_, DW_AT_comp_dir);
    const std::filesystem::path path = std::filesystem::path(folder && *folder == '/' ? folder : "") / file;
    // nvcc hands the compiler a rewritten source, which keeps the lines and not the columns.
    const char* compiled = text_attribute(entries_, DW_AT_name);
    const bool is_rewritten =
        compiled && std::string_view(compiled).find(".cudafe1.") != std::string_view::npos;
    return {.file = path.lexically_normal(), .line = line, .column = is_rewritten ? 0 : column};
  }

  // libdw sorts the rows of discarded code in among the others.
  Name line_at(uint64_t address) {
    Dwarf_Line* row = address < discarded_end_ ? nullptr : dwarf_getsrc_die(&unit_, address);
    int line = 0, column = 0;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0) return {};
    return place(dwarf_linesrc(row, nullptr, nullptr), line, column);
  }

  Name call_of(Dwarf_Die& inlined) {
    Dwarf_Files* files = nullptr;
    if (!dwarf_hasattr(&inlined, DW_AT_call_file) || dwarf_getsrcfiles(&unit_, &files, nullptr) != 0)
      return {};
    return place(dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), nullptr, nullptr),
                 static_cast<int64_t>(number_attribute(inlined, DW_AT_call_line)),
                 static_cast<int>(number_attribute(inlined, DW_AT_call_column)));
  }

  Dwarf_Die unit_, entries_;
  Addresses addresses_;
  std::map<uint64_t, std::vector<Dwarf_Die>> scopes_;  // outermost first
  uint64_t discarded_end_ = 0;
};

// libdw opens these by itself, and would wait for ever at a FIFO.
bool is_split_unit_harmless(const std::filesystem::path& debug_file, Dwarf_Die& skeleton) {
  namespace fs = std::filesystem;
  const char* name = text_attribute(skeleton, DW_AT_dwo_name);
  if (!name) name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
  if (!name) return false;
  const char* folder = text_attribute(skeleton, DW_AT_comp_dir);
  std::error_code ignored;
  const fs::path own = fs::canonical(debug_file, ignored), home = own.parent_path();
  const std::array places{home / name, home / (folder ? folder : "") / name, fs::path(own.string() + ".dwp")};
  return std::ranges::all_of(places, [&](const fs::path& place) {
    if (!fs::exists(place, ignored)) return true;
    const auto file = ElfFile::open(place);
    return file && file->dwarf() && !file->names_shared_file();
  });
}

}  // namespace

// By the units' own ranges, because Clang writes no .debug_aranges.
void add_dwarf_names(ElfFile& file, NamesByAddress& addresses) {
  Dwarf* dwarf = file.dwarf();
  Addresses left;
  for (const auto& [address, names] : addresses) left.insert(address);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die top;
  uint8_t type = 0;
  while (!left.empty() && dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &top, nullptr) == 0) {
    uint64_t ignored = 0;
    Addresses covered = covered_by(top, left, ignored);
    if (covered.empty()) continue;
    for (const uint64_t address : covered) left.erase(address);
    Dwarf_Die split{};
    if (type == DW_UT_skeleton && is_split_unit_harmless(file.path(), top))
      dwarf_cu_info(unit, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    Unit(top, split.addr ? split : top, std::move(covered)).add_names(addresses);
  }
}

}  // namespace gpumemtrace::analyzer::symbols
