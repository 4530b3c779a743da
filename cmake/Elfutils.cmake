# Defines the target `elfutils`: libdw and libelf, static, so that the command runs on a machine without them.
find_path(LIBDW_INCLUDE_DIR elfutils/libdw.h REQUIRED)
add_library(elfutils INTERFACE)
target_include_directories(elfutils SYSTEM INTERFACE "${LIBDW_INCLUDE_DIR}")

# The last two read compressed debug sections.
foreach(name IN ITEMS dw elf z zstd)
  target_link_libraries(elfutils INTERFACE "${STATIC_${name}_LIBRARY}")
endforeach()
