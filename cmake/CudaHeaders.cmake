# Defines the target `cuda_headers` and the list CUDA_INCLUDE_DIRS. Nothing of CUDA is linked.
#
# Headers come from CUDA_ROOT if it is given, else from an installed toolkit, else from NVIDIA's PyPI
# packages, which are downloaded into the build folder.
set(CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or the nvidia/cu13 folder of NVIDIA's PyPI packages")

set(downloaded "${PROJECT_BINARY_DIR}/cuda-headers")
set(roots ${CUDA_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda "${downloaded}/nvidia/cu13")

macro(find_cuda_headers)
  find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${roots} PATH_SUFFIXES include ${ARGN})
  find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${roots} PATH_SUFFIXES include extras/CUPTI/include ${ARGN})
endmacro()

find_cuda_headers()
if(NOT CUDA_INCLUDE_DIR OR NOT CUPTI_INCLUDE_DIR)
  message(STATUS "No CUDA toolkit with CUPTI: downloading NVIDIA's header packages with pip")
  find_package(Python3 REQUIRED)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -m pip install --quiet --no-deps --target "${downloaded}"
            -r "${CMAKE_CURRENT_LIST_DIR}/cuda-headers.txt"
    COMMAND_ERROR_IS_FATAL ANY)
  set(roots "${downloaded}/nvidia/cu13")
  unset(CUDA_INCLUDE_DIR CACHE)
  unset(CUPTI_INCLUDE_DIR CACHE)
  find_cuda_headers(REQUIRED)
endif()

set(CUDA_INCLUDE_DIRS "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}")
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIRS})
