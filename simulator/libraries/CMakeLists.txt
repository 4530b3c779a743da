find_api_names(names PREFIX "nvml[A-Z]" HEADERS nvml.h)
add_stand_in(sim_nvml libnvidia-ml.so.1 driver SOURCES nvml.cpp)
target_link_libraries(sim_nvml PRIVATE sim_machine)
add_stubs(sim_nvml
  NAMES ${names} nvmlInit nvmlInit_v2 nvmlInitWithFlags nvmlShutdown nvmlDeviceGetGpuFabricInfoV
        nvmlDeviceGetNvLinkRemoteDeviceType nvmlDeviceGetNvLinkRemotePciInfo_v2
  ERROR 3 # NVML_ERROR_NOT_SUPPORTED
  QUIET "NvLink"
  SUCCEED "^nvml(Init|Shutdown|DeviceGetGpuFabricInfo)")

# add_library_stand_in(<name> <SONAME version> [VERSIONED] [MAJOR <CUDA major>] PREFIX <regex> HEADERS <file>...
#                      STUBS <arguments of add_stubs>...)
# These libraries come with PyTorch and not with CUDA's headers, so one that is not found is skipped.
function(add_library_stand_in name version)
  cmake_parse_arguments(ARG "" "MAJOR;PREFIX" "HEADERS;STUBS" ${ARGN})
  set(soname lib${name}.so.${version})
  find_api_names(names PREFIX "${ARG_PREFIX}" HEADERS ${ARG_HEADERS} LIBRARY ${soname})
  if(NOT names)
    set(skipped ${skipped} ${name} PARENT_SCOPE)
    return()
  endif()

  string(TOLOWER ${name} stem)
  set(target sim_${stem}${version})
  add_stand_in(${target} ${soname} preload ${ARG_UNPARSED_ARGUMENTS} SOURCES ${stem}.cpp)
  add_stubs(${target} NAMES ${names} ${ARG_STUBS})
  if(ARG_MAJOR)
    target_compile_definitions(${target} PRIVATE CUDA_MAJOR=${ARG_MAJOR})
  endif()
endfunction()

set(skipped "")

foreach(major IN LISTS cuda_majors)
  add_library_stand_in(cublas ${major} VERSIONED MAJOR ${major} PREFIX "cublas[A-Z]" HEADERS cublas_api.h
    STUBS ERROR 15 # CUBLAS_STATUS_NOT_SUPPORTED
          SUCCEED "." EXCEPT "^cublas(Get|Xt)")

  add_library_stand_in(cublasLt ${major} VERSIONED MAJOR ${major} PREFIX "cublasLt" HEADERS cublasLt.h
    STUBS ERROR 15
          SUCCEED "(Destroy|SetAttribute|Matmul|MatrixTransform|Init_internal)$")

  math(EXPR cufft_version "${major} - 1")
  add_library_stand_in(cufft ${cufft_version} VERSIONED PREFIX "cufft[A-Z]" HEADERS cufft.h cufftXt.h
    STUBS ERROR 16 # CUFFT_NOT_SUPPORTED
          SUCCEED "^cufft(Exec|XtExec|SetStream|SetWorkArea)")
endforeach()

add_library_stand_in(cudnn 9 VERSIONED PREFIX "cudnn[A-Z]" HEADERS cudnn_graph.h cudnn_ops.h cudnn_cnn.h cudnn_adv.h
  STUBS ERROR 3000 # CUDNN_STATUS_NOT_SUPPORTED
        SUCCEED "^cudnn(Set|Destroy|Restore|BackendExecute|BatchNormalization|Pooling|SpatialTf)")

add_library_stand_in(nccl 2 PREFIX "nccl[A-Z]" HEADERS nccl.h nccl_device/core.h
  STUBS ERROR 5 # ncclInvalidUsage
        SUCCEED "^nccl(Group|RedOp|Send|Recv|Bcast|Comm(Finalize|Register|Deregister|Window))")

if(skipped)
  list(REMOVE_DUPLICATES skipped)
  list(JOIN skipped ", " skipped)
  message(STATUS "Simulator: no stand-ins for ${skipped} (not found); PyTorch needs them, so set CUDA_ROOT to its nvidia/cu13")
endif()
