// Stands in for the driver and cuBLAS, as far as hedgerow uses them, and refuses what their manuals forbid.
// Numbers that name statuses and attributes are those of cuda.h and cublas_api.h.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "device.h"

namespace {

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_CONTEXT, NOT_FOUND = 500 };
enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_NOT_SUPPORTED = 15 };
enum { F32 = 0, BF16 = 14, COMPUTE_F32 = 68 };
// The least of any supported card.
constexpr int MOST_SHARED_BYTES = 99 << 10;

std::mutex device;
std::map<char*, size_t> allocations;
size_t allocated;
thread_local void* current;

int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
size_t memory() { return (size_t)setting("EMULATOR_MEMORY_KIB", 1 << 20) << 10; }

bool on_device(const void* start, size_t bytes) {
  auto after = allocations.upper_bound((char*)start);
  return after != allocations.begin() && (char*)start + bytes <= std::prev(after)->first + std::prev(after)->second;
}

template <class T> int give(T* out, T value) { return *out = value, SUCCESS; }

}  // namespace

#define IN_CONTEXT(otherwise)     \
  if (!current) return otherwise; \
  std::lock_guard lock(device)

extern "C" {

int cuInit(unsigned) { return *(getenv("CUDA_VISIBLE_DEVICES") ?: "0") ? SUCCESS : NO_DEVICE; }
int cuGetErrorName(int, const char** name) { return *name = nullptr, INVALID_VALUE; }
int cuDriverGetVersion(int* version) { return give(version, setting("EMULATOR_DRIVER", 13000)); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* handle, int ordinal) { return give(handle, ordinal); }
int cuDeviceGetName(char* name, int len, int) { return strncpy(name, "Emulated GPU", len), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return give(bytes, memory()); }
int cuDevicePrimaryCtxRetain(void** context, int) { return give<void*>(context, &device); }
int cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
int cuCtxSetCurrent(void* context) { return give(&current, context); }
int cuDeviceGetDefaultMemPool(void** pool, int) { return give<void*>(pool, &allocations); }
int cuMemPoolSetAttribute(void*, int attribute, void*) { return attribute == 4 ? SUCCESS : INVALID_VALUE; }
int cuMemPoolTrimTo(void*, size_t) { return SUCCESS; }
int cuStreamSynchronize(void*) { return current ? SUCCESS : INVALID_CONTEXT; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  // Processors, the compute capability, and whether there are memory pools.
  std::map<int, int> known = {{16, 8}, {75, setting("EMULATOR_CAPABILITY", 8)}, {76, 0}, {115, 1}};
  return known.count(attribute) ? give(value, known[attribute]) : INVALID_VALUE;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  IN_CONTEXT(INVALID_CONTEXT);
  return *total = memory(), give(free, memory() - allocated);
}

int cuMemAllocFromPoolAsync(char** start, size_t bytes, void* pool, void*) {
  IN_CONTEXT(INVALID_CONTEXT);
  if (pool != &allocations) return INVALID_VALUE;
  if (bytes > memory() - allocated) return OUT_OF_MEMORY;
  allocated += allocations[*start = allocate_guarded(bytes)] = bytes;
  return SUCCESS;
}

int cuMemFreeAsync(char* start, void*) {
  IN_CONTEXT(INVALID_CONTEXT);
  free_guarded(start, allocations.at(start));
  allocated -= allocations.extract(start).mapped();
  return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void*) {
  IN_CONTEXT(INVALID_CONTEXT);
  return on_device(to, bytes) ? memcpy(to, from, bytes), SUCCESS : INVALID_VALUE;
}

int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
  IN_CONTEXT(INVALID_CONTEXT);
  return on_device(from, bytes) ? memcpy(to, from, bytes), SUCCESS : INVALID_VALUE;
}

int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void*) {
  IN_CONTEXT(INVALID_CONTEXT);
  return on_device(to, bytes) ? memset(to, byte, bytes), SUCCESS : INVALID_VALUE;
}

// The image is the path of a shared library, which nvrtc.cpp built.
int cuModuleLoadData(void** module, const char* image) {
  IN_CONTEXT(INVALID_CONTEXT);
  return (*module = dlopen(image, RTLD_NOW)) ? SUCCESS : INVALID_IMAGE;
}

int cuModuleUnload(void* module) { return dlclose(module); }

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return (*function = dlsym(module, ("kernel_" + std::string(name)).c_str())) ? SUCCESS : NOT_FOUND;
}

int cuFuncSetAttribute(Kernel* kernel, int attribute, int bytes) {
  IN_CONTEXT(INVALID_CONTEXT);
  return attribute == 8 && bytes <= MOST_SHARED_BYTES ? give<size_t>(&kernel->shared_limit, bytes) : INVALID_VALUE;
}

int cuLaunchKernel(Kernel* kernel, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned high, unsigned deep,
                   unsigned shared, void*, void** arguments, void**) {
  IN_CONTEXT(INVALID_CONTEXT);
  if (!x || !y || !z || x >> 31 || y >> 16 || z >> 16) return INVALID_VALUE;
  if (threads != kernel->threads || high * deep != 1 || shared > kernel->shared_limit) return INVALID_VALUE;
  run_grid(*kernel, {x, y, z}, shared, arguments);
  return SUCCESS;
}

const char* cublasGetStatusName(int) { return "an error"; }
int cublasGetProperty(int which, int* value) { return give(value, which == 0 ? 13 : 0); }
int cublasCreate_v2(void** handle) { return current ? give(handle, current) : BLAS_NOT_INITIALIZED; }
int cublasDestroy_v2(void*) { return SUCCESS; }
int cublasSetMathMode(void*, int) { return SUCCESS; }

// c[m, n] = alpha op(a)[m, k] op(b)[k, n] + beta c, all column-major.
int cublasGemmEx(void*, int turn_a, int turn_b, int m, int n, int k, const float* alpha, const unsigned short* a,
                 int a_type, int lda, const unsigned short* b, int b_type, int ldb, const float* beta, void* c,
                 int c_type, int ldc, int compute, int) {
  IN_CONTEXT(BLAS_NOT_INITIALIZED);
  if (a_type != BF16 || b_type != BF16 || compute != COMPUTE_F32) return BLAS_NOT_SUPPORTED;
  if (c_type != BF16 && c_type != F32) return BLAS_NOT_SUPPORTED;
  auto fits = [](const void* start, int rows, int cols, int leading, bool turned, size_t size) {
    if (turned) std::swap(rows, cols);
    return rows > 0 && cols > 0 && leading >= rows && on_device(start, ((cols - 1L) * leading + rows) * size);
  };
  if (!fits(a, m, k, lda, turn_a, 2) || !fits(b, k, n, ldb, turn_b, 2)) return BLAS_INVALID_VALUE;
  if (!fits(c, m, n, ldc, false, c_type == F32 ? 4 : 2)) return BLAS_INVALID_VALUE;

  auto at = [](const unsigned short* matrix, size_t row, size_t col, int leading, bool turned) {
    return __uint_as_float((unsigned)matrix[turned ? row * leading + col : col * leading + row] << 16);
  };
  for (int col = 0; col < n; col++) {
    for (int row = 0; row < m; row++) {
      float sum = 0;
      for (int i = 0; i < k; i++) sum += at(a, row, i, lda, turn_a) * at(b, i, col, ldb, turn_b);
      size_t cell = (size_t)col * ldc + row;
      sum *= *alpha;
      if (*beta != 0) sum += *beta * (c_type == F32 ? ((float*)c)[cell] : at((unsigned short*)c, row, col, ldc, false));
      if (c_type == F32) ((float*)c)[cell] = sum;
      else ((unsigned short*)c)[cell] = pack(sum, 0);
    }
  }
  return SUCCESS;
}
}
