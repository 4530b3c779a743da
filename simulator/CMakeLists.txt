# Stand-ins for NVIDIA's libraries, on which a CUDA build of PyTorch runs with no GPU. See docs/simulator.md.
include(StandIn.cmake)
include(stubs/Stubs.cmake)

# In a toolkit everything is under one root. NVIDIA's PyPI packages keep cuDNN and NCCL beside it.
set(cuda_root "${CUDA_INCLUDE_DIR}/..")
set(nvidia_include_dirs ${CUDA_INCLUDE_DIRS} "${cuda_root}/../cudnn/include" "${cuda_root}/../nccl/include")
set(nvidia_library_dirs "${cuda_root}/lib64" "${cuda_root}/lib" "${cuda_root}/../cudnn/lib" "${cuda_root}/../nccl/lib")

set(cuda_majors 12 13)

add_compile_options(-Wno-unused-parameter)

add_subdirectory(machine)
add_subdirectory(driver)
add_subdirectory(runtime)
add_subdirectory(libraries)
