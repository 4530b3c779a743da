# Not in preload/, so that --write-checkpoints can leave it out.
add_stand_in(sim_checkpoints libgpumemtrace_checkpoints.so checkpoints
  EXPORTS "[a-z]*" "__*xstat*" "__open*" "__realpath_chk"
  SOURCES changes.cpp hooks.cpp listing.cpp overlay.cpp python.cpp real_files.cpp recognition.cpp
          store.cpp writes.cpp)
target_link_libraries(sim_checkpoints PRIVATE sim_machine)
target_link_options(sim_checkpoints PRIVATE LINKER:--exclude-libs,ALL)
