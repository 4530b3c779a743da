# Finds the libraries and programs that the build needs. All that are missing are named at once, since under pip
# each attempt starts from nothing.
set(missing "")
set(debian_packages "")

macro(expect found what debian_package)
  if(NOT ${found})
    string(APPEND missing "  ${what}\n")
    list(APPEND debian_packages ${debian_package})
  endif()
endmacro()

macro(expect_package name debian_package)
  find_package(${name} QUIET)
  expect(${name}_FOUND ${name} ${debian_package})
endmacro()

# Sets STATIC_<name>_LIBRARY.
macro(expect_static_library name debian_package)
  find_library(STATIC_${name}_LIBRARY lib${name}.a)
  expect(STATIC_${name}_LIBRARY lib${name}.a ${debian_package})
endmacro()

find_package(Threads REQUIRED)
expect_package(fmt libfmt-dev)
expect_package(tsl-robin-map robin-map-dev)
expect_package(CLI11 libcli11-dev)
expect_package(nlohmann_json nlohmann-json3-dev)
expect_static_library(sqlite3 libsqlite3-dev)
expect_static_library(dw libdw-dev)
expect_static_library(elf libelf-dev)
expect_static_library(z zlib1g-dev)
expect_static_library(zstd libzstd-dev)

find_path(BEAST_INCLUDE_DIR boost/beast/http.hpp)
expect(BEAST_INCLUDE_DIR "Boost's headers" libboost-dev)
find_library(path_of_libunwind.so.8 libunwind.so.8)
expect(path_of_libunwind.so.8 libunwind.so.8 libunwind-dev)
find_program(PATCHELF patchelf)
expect(PATCHELF patchelf patchelf)
find_program(NPM_PROGRAM npm)
expect(NPM_PROGRAM npm npm)

find_program(NODE_PROGRAM NAMES node nodejs)
execute_process(COMMAND "${NODE_PROGRAM}" --print process.versions.node OUTPUT_VARIABLE node_version)
if(node_version VERSION_GREATER_EQUAL 18)
  set(has_node TRUE)
endif()
expect(has_node "Node.js 18 or later" nodejs)

if(missing)
  list(JOIN debian_packages " " debian_packages)
  message(FATAL_ERROR "gpumemtrace cannot be built, because these are missing:\n${missing}"
    "With root, on Debian 12, Ubuntu 24.04 or later:\n"
    "  sudo apt install ${debian_packages}\n"
    "Without root, on any distribution, get micromamba, and in a clone of gpumemtrace run:\n"
    "  make wheel && pip install dist/*.whl\n")
endif()
