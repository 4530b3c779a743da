// Allocates under each form of NVTX range. It has no Python and no tensors.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

namespace {

CUdeviceptr take(size_t mib) {
  CUdeviceptr address = 0;
  if (cuMemAlloc(&address, mib << 20) != CUDA_SUCCESS) abort();
  return address;
}

nvtxEventAttributes_t attributes(nvtxMessageType_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t all{};
  all.version = NVTX_VERSION;
  all.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  all.messageType = type;
  all.message = message;
  return all;
}

void in_each_form() {
  nvtxRangePushW(L"wide é漢\U0001f600");
  take(2);
  nvtxRangePop();

  const auto extended = attributes(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "fp16 \x1b[31m"});
  nvtxRangePushEx(&extended);
  cuMemFree(take(64));
  nvtxRangePop();

  // Each domain has a stack of its own.
  const nvtxDomainHandle_t own = nvtxDomainCreateA("solver"), library = nvtxDomainCreateA("NCCL");
  const auto registered =
      attributes(NVTX_MESSAGE_TYPE_REGISTERED, {.registered = nvtxDomainRegisterStringA(own, "registered")});
  nvtxRangePushA("plain");
  nvtxDomainRangePushEx(own, &registered);
  nvtxRangePop();
  nvtxDomainRangePushEx(library, &extended);
  take(4);
  nvtxDomainRangePop(library);
  nvtxDomainRangePop(own);

  const nvtxRangeId_t started = nvtxRangeStartA("started");
  take(6);
  const nvtxRangeId_t beside = nvtxRangeStartA("beside");
  take(8);
  std::thread(nvtxRangeEnd, started).join();
  nvtxRangeEnd(beside);
}

void with_endless_names() {
  for (int step = 0; step < 300; ++step) {
    nvtxRangePushA(("step " + std::to_string(step)).c_str());
    take(10);
    nvtxRangePop();
  }
  nvtxRangePushA("serve");
  for (char first = 'g'; first <= 'z'; ++first) {
    for (char second = 'g'; second <= 'z'; ++second) {
      nvtxRangePushA((std::string{first, second} + std::string(1000, '!')).c_str());
      take(12);
      nvtxRangePop();
    }
  }
  nvtxRangePop();
}

}  // namespace

int main() {
  nvtxRangePop();
  nvtxRangePushA("set-up");
  CUcontext context = nullptr;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) abort();
  take(14);
  nvtxRangePop();
  nvtxRangePushA(nullptr);
  nvtxRangePop();

  in_each_form();
  for (int step = 0; step < 1000; ++step) nvtxRangePushA("never popped");
  take(16);
  for (int step = 0; step < 2000; ++step) nvtxRangePop();
  with_endless_names();
  for (char** variable = environ; *variable; ++variable) {
    if (strstr(*variable, "NVTX_INJECTION")) puts(*variable);
  }
}
