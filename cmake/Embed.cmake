# embed_file(<target> <name> <file>) builds the file into the target.
# "embedded/<name>.h" then declares `std::string_view gpumemtrace::embedded::<name>()`.
function(embed_file target name file)
  set(folder "${PROJECT_BINARY_DIR}/generated")
  file(CONFIGURE OUTPUT "${folder}/embedded/${name}.h" @ONLY CONTENT [[
#pragma once
#include <string_view>
extern "C" const char embedded_@name@[], embedded_@name@_end[];
namespace gpumemtrace::embedded {
inline std::string_view @name@() { return {embedded_@name@, embedded_@name@_end}; }
}
]])
  file(CONFIGURE OUTPUT "${folder}/${name}.S" @ONLY CONTENT [[
.section .rodata
.globl embedded_@name@, embedded_@name@_end
embedded_@name@: .incbin "@file@"
embedded_@name@_end:
.section .note.GNU-stack, "", @progbits
]])
  set_source_files_properties("${folder}/${name}.S" PROPERTIES OBJECT_DEPENDS "${file}")
  target_sources(${target} PRIVATE "${folder}/${name}.S")
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
endfunction()
