# Defines the target `demangler`: the one object of the C++ runtime that analyzer/symbols/demangle.cpp calls.
# The shared runtime, which the tests use, does not export its function.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.a
  OUTPUT_VARIABLE static_runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${CMAKE_AR}" xo "${static_runtime}" cp-demangle.o
  WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)
add_library(demangler STATIC "${CMAKE_CURRENT_BINARY_DIR}/cp-demangle.o")
set_target_properties(demangler PROPERTIES LINKER_LANGUAGE C)
