# Defines the target `cuda_headers` and the list CUDA_INCLUDE_DIRS. Nothing of CUDA is linked.
#
# Headers come from CUDA_ROOT if it is given, else from an installed toolkit, else from NVIDIA's PyPI
# packages, which are downloaded into the build folder. A wheel passes over toolkits, which lack cuDNN and NCCL.
set(CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or the nvidia/cu13 folder of NVIDIA's PyPI packages")

set(downloaded "${PROJECT_BINARY_DIR}/cuda-headers")

macro(find_cuda_headers)
  find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${ARGN} PATH_SUFFIXES include)
  find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${ARGN} PATH_SUFFIXES include extras/CUPTI/include)
endmacro()

if(CUDA_ROOT)
  find_cuda_headers("${CUDA_ROOT}" NO_DEFAULT_PATH)
  if(NOT CUDA_INCLUDE_DIR OR NOT CUPTI_INCLUDE_DIR)
    message(FATAL_ERROR "CUDA_ROOT is ${CUDA_ROOT}, which lacks include/cuda.h or CUPTI's headers")
  endif()
elseif(NOT SKBUILD)
  find_cuda_headers($ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
endif()

if(NOT CUDA_INCLUDE_DIR OR NOT CUPTI_INCLUDE_DIR)
  if(NOT EXISTS "${downloaded}/nvidia")
    message(STATUS "Downloading NVIDIA's packages with pip (1.6 GB), for their headers; CUDA_ROOT saves this")
    find_package(Python REQUIRED)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps --target "${downloaded}"
              -r "${CMAKE_CURRENT_LIST_DIR}/cuda-headers.txt" -r "${CMAKE_CURRENT_LIST_DIR}/cuda-libraries.txt"
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  unset(CUDA_INCLUDE_DIR CACHE)
  unset(CUPTI_INCLUDE_DIR CACHE)
  find_cuda_headers("${downloaded}/nvidia/cu13" NO_DEFAULT_PATH REQUIRED)
endif()

set(CUDA_INCLUDE_DIRS "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}")
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIRS})
