# Stand-ins for NVIDIA's libraries, on which a CUDA build of PyTorch runs with no GPU. See docs/reference/simulator.md.
include(StandIn.cmake)
include(stubs/Stubs.cmake)

file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
# Otherwise pip would hide the message, and install a simulator that cannot run PyTorch.
set(if_skipped STATUS)
if(SKBUILD)
  set(if_skipped FATAL_ERROR)
endif()
if(cuda_version LESS 12050)
  message(${if_skipped} "Simulator: skipped, because it needs the headers of CUDA 12.5 or later")
  return()
endif()

# In a toolkit everything is under one root. NVIDIA's PyPI packages keep cuDNN and NCCL beside it.
set(cuda_root "${CUDA_INCLUDE_DIR}/..")
set(nvidia_include_dirs ${CUDA_INCLUDE_DIRS} "${cuda_root}/../cudnn/include" "${cuda_root}/../nccl/include")
set(nvidia_library_dirs
  "${cuda_root}/lib64" "${cuda_root}/lib" "${cuda_root}/../cudnn/lib" "${cuda_root}/../nccl/lib")

# Both are built and both are preloaded. A job's symbols carry the SONAME that they were linked against,
# so each job binds to its own.
set(cuda_majors 12 13)
option(GPUMEMTRACE_SIM_CUDA11 "Also simulate CUDA 11, for PyTorch 2.0 and older" OFF)
if(GPUMEMTRACE_SIM_CUDA11)
  list(APPEND cuda_majors 11)
endif()

add_subdirectory(machine)
add_subdirectory(loader)
add_subdirectory(checkpoints)
add_subdirectory(host)
add_subdirectory(driver)
add_subdirectory(runtime)
add_subdirectory(nvml)
add_subdirectory(cupti)
add_subdirectory(libraries)

# The benchmarks run the command from the build folder.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${PRIVATE_LIB_DIR}/simulator")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/python" "${PROJECT_BINARY_DIR}/${PRIVATE_LIB_DIR}/simulator/python"
  SYMBOLIC)

get_property(skipped GLOBAL PROPERTY SKIPPED_STAND_INS)
if(skipped)
  list(REMOVE_DUPLICATES skipped)
  list(JOIN skipped ", " skipped)
  message(${if_skipped} "Simulator: skipped ${skipped} for lack of their headers; "
                        "to run PyTorch, set CUDA_ROOT to the nvidia/cu13 folder installed beside it")
endif()
