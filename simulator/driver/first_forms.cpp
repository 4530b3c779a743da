// The unsuffixed symbols that cuda.h renames to _v2. No header is included, since it would rename them here
// too.
#include "simulator/common/api.h"

// Those with the same arguments as their successors. A jump leaves the arguments untouched, whatever they
// are.
#define SAME_AS_SECOND_FORM(name) \
  EXPORT __attribute__((naked)) int name() { __asm__("jmp " #name "_v2@PLT"); }

SAME_AS_SECOND_FORM(cuCtxCreate)
SAME_AS_SECOND_FORM(cuCtxDestroy)
SAME_AS_SECOND_FORM(cuDevicePrimaryCtxRelease)
SAME_AS_SECOND_FORM(cuDevicePrimaryCtxReset)
SAME_AS_SECOND_FORM(cuIpcOpenMemHandle)
SAME_AS_SECOND_FORM(cuMemHostRegister)

// Those with 32-bit sizes and addresses, which suit no context here.
EXPORT int cuMemAlloc() { return 201; }  // CUDA_ERROR_INVALID_CONTEXT
ALIAS(cuMemAllocPitch, cuMemAlloc);
ALIAS(cuMemAllocHost, cuMemAlloc);
ALIAS(cuMemFree, cuMemAlloc);
ALIAS(cuArrayCreate, cuMemAlloc);
ALIAS(cuArray3DCreate, cuMemAlloc);
