# A program fails to load if one function that it imports is missing, so each stand-in gets a weak
# default for every function of the real library. The names are read from NVIDIA's files.

# find_api_names(<variable> PREFIX <regex> [HEADERS <file>...] [LIBRARY <file>])
# Lists the functions that the headers declare or the real library exports. Absent files are passed over.
function(find_api_names variable)
  cmake_parse_arguments(ARG "" "PREFIX;LIBRARY" "HEADERS" ${ARGN})
  set(names "")

  foreach(header IN LISTS ARG_HEADERS)
    unset(header_path)
    find_file(header_path "${header}" HINTS ${nvidia_include_dirs} NO_CACHE)
    if(header_path)
      file(READ "${header_path}" text)
      # Declarations, and the versioned names that macros rename them to.
      string(REGEX MATCHALL "[ \n(*]${ARG_PREFIX}[A-Za-z0-9_]*( ?\\(|_v[0-9])" found "${text}")
      list(TRANSFORM found REPLACE "[ \n(*]" "")
      list(APPEND names ${found})
      # The twins for code that is compiled with a default stream for each thread.
      foreach(suffix IN ITEMS ptsz ptds)
        string(TOUPPER ${suffix} macro)
        string(REGEX MATCHALL "_API_${macro}\\(${ARG_PREFIX}[A-Za-z0-9_]*" found "${text}")
        list(TRANSFORM found REPLACE "^.*\\((.*)$" "\\1_${suffix}")
        list(APPEND names ${found})
      endforeach()
    endif()
  endforeach()

  if(ARG_LIBRARY)
    find_library(library_path "${ARG_LIBRARY}" HINTS ${nvidia_library_dirs} NO_CACHE)
    if(library_path)
      execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${library_path}" OUTPUT_VARIABLE text)
      string(REGEX MATCHALL " [TW] ${ARG_PREFIX}[A-Za-z0-9_]*" found "${text}")
      list(TRANSFORM found REPLACE "^ . " "")
      list(APPEND names ${found})
    endif()
  endif()

  set(${variable} ${names} PARENT_SCOPE)
endfunction()

# add_stubs(<target> ...) generates the defaults. A _ptsz or _ptds twin calls the plain function.
#   NAMES    the functions
#   SUCCEED  patterns of those that do nothing and return 0, unless they also match EXCEPT; a list, because
#            CMake allows a regular expression only nine groups
#   ERROR    what the others return, after printing their name
#   QUIET    a pattern of those that return ERROR without printing, because callers only probe for them
#   TABLE    also emit the name-to-address table behind cuGetProcAddress
function(add_stubs target)
  cmake_parse_arguments(ARG "TABLE" "EXCEPT;QUIET;ERROR" "NAMES;SUCCEED" ${ARGN})
  list(REMOVE_DUPLICATES ARG_NAMES)
  list(SORT ARG_NAMES)

  set(succeeding "")
  foreach(pattern IN LISTS ARG_SUCCEED)
    set(matching ${ARG_NAMES})
    list(FILTER matching INCLUDE REGEX "${pattern}")
    list(APPEND succeeding ${matching})
  endforeach()
  if(ARG_EXCEPT)
    list(FILTER succeeding EXCLUDE REGEX "${ARG_EXCEPT}")
  endif()

  set(code "#include \"simulator/stubs/stub.h\"\n")
  set(table "")
  foreach(name IN LISTS ARG_NAMES)
    string(REGEX REPLACE "_pt(sz|ds)$" "" plain_name ${name})
    if(NOT name STREQUAL plain_name AND plain_name IN_LIST ARG_NAMES)
      string(APPEND code "STUB_FORWARDS(${name}, ${plain_name})\n")
    elseif(name IN_LIST succeeding)
      string(APPEND code "STUB_RETURNS(${name}, 0)\n")
    elseif(ARG_QUIET AND name MATCHES "${ARG_QUIET}")
      string(APPEND code "STUB_RETURNS(${name}, ${ARG_ERROR})\n")
    elseif(name MATCHES "Get|Query|Occupancy|(Can|Is)[A-Z]")
      # A query takes no memory, so a job that does without its answer needs what it seems to need.
      string(APPEND code "STUB_COMPLAINS(${name}, ${ARG_ERROR}, \"unanswered\")\n")
    else()
      string(APPEND code "STUB_COMPLAINS(${name}, ${ARG_ERROR}, \"unimplemented\")\n")
    endif()
    string(APPEND table "  {\"${name}\", (void*)${name}},\n")
  endforeach()
  if(ARG_TABLE)
    string(APPEND code "const struct EntryPoint simulator_entry_points[] = {\n${table}  {0, 0}};\n")
  endif()

  set(file "${CMAKE_CURRENT_BINARY_DIR}/stubs/${target}.c")
  file(GENERATE OUTPUT "${file}" CONTENT "${code}")
  target_sources(${target} PRIVATE "${file}")
endfunction()
