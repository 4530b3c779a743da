# Not in preload/, since only --no-weights needs it.
add_stand_in(sim_host libgpumemtrace_host.so host EXPORTS "_ZN3c10*" SOURCES cpu_allocator.cpp)
