# add_library_stand_in(<name> <SONAME version> [VERSIONED] [MAJOR <CUDA major>] HEADERS <file>...
#                      [SOURCES <besides name.cpp>...] STUBS <arguments of add_stubs>...)
# These libraries come with PyTorch and not with CUDA's headers, so one whose first header is absent is skipped.
function(add_library_stand_in name version)
  cmake_parse_arguments(ARG "" "MAJOR" "HEADERS;SOURCES;STUBS" ${ARGN})
  list(GET ARG_HEADERS 0 main_header)
  find_stand_in_header(folder ${name} ${main_header})
  if(NOT folder)
    return()
  endif()

  string(TOLOWER ${name} stem)
  set(target sim_${stem}${version})
  set(soname lib${name}.so.${version})
  add_stand_in(${target} ${soname} preload ${ARG_UNPARSED_ARGUMENTS} EXPORTS "${name}*"
    SOURCES ${stem}.cpp ${ARG_SOURCES})
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
  if(ARG_MAJOR)
    target_compile_definitions(${target} PRIVATE CUDA_MAJOR=${ARG_MAJOR})
  endif()

  # The underscore takes in cuBLASLt's private functions. PyTorch opens the real cuBLAS by path, which imports
  # them, and if that fails it does not go on to open what NVRTC needs.
  find_api_names(names PREFIX "${name}[A-Z_]" HEADERS ${ARG_HEADERS} LIBRARY ${soname})
  add_stubs(${target} NAMES ${names} ${ARG_STUBS})
endfunction()

foreach(major IN LISTS cuda_majors)
  add_library_stand_in(cublas ${major} VERSIONED MAJOR ${major} HEADERS cublas_api.h
    STUBS ERROR 15 # CUBLAS_STATUS_NOT_SUPPORTED
          SUCCEED "." EXCEPT "^cublas(Get|Xt|Lt)")

  add_library_stand_in(cublasLt ${major} VERSIONED MAJOR ${major} HEADERS cublasLt.h
    STUBS ERROR 15
          SUCCEED "(Destroy|SetAttribute|Matmul|MatrixTransform|Init_internal)$")

  # CUDA 11 has the SONAME of CUDA 12's.
  if(major GREATER 11)
    math(EXPR cusolver_version "${major} - 1")
    add_library_stand_in(cusolver ${cusolver_version} VERSIONED
      HEADERS cusolverDn.h cusolverSp.h cusolver_common.h
      STUBS ERROR 9 # CUSOLVER_STATUS_NOT_SUPPORTED
            SUCCEED "^cusolverDn(Set|Destroy|X[a-z]+Set)")
  endif()

  math(EXPR cufft_version "${major} - 1")
  add_library_stand_in(cufft ${cufft_version} VERSIONED HEADERS cufft.h cufftXt.h
    STUBS ERROR 16 # CUFFT_NOT_SUPPORTED
          SUCCEED "^cufft(Exec|XtExec|SetStream|SetWorkArea)")
endforeach()

add_library_stand_in(cusparse 12 VERSIONED HEADERS cusparse.h
  STUBS ERROR 10 # CUSPARSE_STATUS_NOT_SUPPORTED
        SUCCEED "^cusparse(Destroy|SetStream|SetPointerMode)$")

add_library_stand_in(cudnn 9 VERSIONED HEADERS cudnn_graph.h cudnn_ops.h cudnn_cnn.h cudnn_adv.h
  SOURCES cudnn_ctc.cpp cudnn_rnn.cpp cudnn_tensor.cpp
  STUBS ERROR 3000 # CUDNN_STATUS_NOT_SUPPORTED
        SUCCEED "^cudnn(Set|Destroy|Restore|Backend(Finalize|Execute)|BatchNormalization|Pooling|SpatialTf)"
                "^cudnn(RNNForward|RNNBackward|CTCLoss)")

add_library_stand_in(nccl 2 HEADERS nccl.h nccl_device/core.h
  SOURCES nccl_arithmetic.cpp nccl_collectives.cpp nccl_mailbox.cpp nccl_transfer.cpp
  STUBS ERROR 5 # ncclInvalidUsage
        SUCCEED "^nccl(Group|Comm(Finalize|Register|Deregister|Window))")
if(TARGET sim_nccl2)
  target_link_libraries(sim_nccl2 PRIVATE sim_machine)
endif()
