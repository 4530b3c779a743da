add_stand_in(sim_loader libgpumemtrace_loader.so preload EXPORTS dlopen SOURCES newer_pytorch.cpp)
