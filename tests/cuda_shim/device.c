/* The devices, their settings and their faults. */
#include <pthread.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "tests/cuda_shim/shim.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct machine {
    long device_count;
    long megabytes;
    long capability;
    long failing_call;
    long failing_kernel;
    long has_wrong_products;
    long faulty_device;

    int device; /* a process uses one */
    long calls;
    long kernels;
    int streams;
    bool has_failed;
} machine;

static long setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text != NULL ? strtol(text, NULL, 10) : fallback;
}

static bool is_faulty(void)
{
    return machine.faulty_device < 0 || machine.faulty_device == machine.device;
}

cudaError_t shim_enter(void)
{
    pthread_mutex_lock(&lock);
    machine.has_failed |= ++machine.calls == machine.failing_call && is_faulty();
    return machine.has_failed ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t shim_leave(cudaError_t status)
{
    status = machine.has_failed ? cudaErrorIllegalAddress : status;
    pthread_mutex_unlock(&lock);
    return status;
}

size_t shim_device_bytes(void)
{
    return (size_t)machine.megabytes * MEGABYTE;
}

bool shim_has_wrong_products(void)
{
    return machine.has_wrong_products != 0 && is_faulty();
}

bool shim_start_kernel(void)
{
    machine.has_failed |= ++machine.kernels == machine.failing_kernel && is_faulty();
    return !machine.has_failed;
}

void shim_count_streams(int change)
{
    machine.streams += change;
}

const char *cudaGetErrorString(cudaError_t status)
{
    static const char *const texts[] = {
        [cudaSuccess] = "no error",
        [cudaErrorMemoryAllocation] = "out of memory",
        [cudaErrorInsufficientDriver] = "the driver is too old",
        [cudaErrorNoDevice] = "no CUDA-capable device is detected",
        [cudaErrorIllegalAddress] = "an illegal memory access was encountered",
    };
    return texts[status];
}

cudaError_t cudaGetDeviceCount(int *count)
{
    shim_enter();
    if (machine.streams == 0) {
        machine = (struct machine){
            .device_count = setting("SHIM_DEVICES", 1),
            .megabytes = setting("SHIM_MEGABYTES", 1024),
            .capability = setting("SHIM_CAPABILITY", 9),
            .failing_call = setting("SHIM_FAILING_CALL", 0),
            .failing_kernel = setting("SHIM_FAILING_KERNEL", 0),
            .has_wrong_products = setting("SHIM_WRONG_PRODUCTS", 0),
            .faulty_device = setting("SHIM_FAULTY_DEVICE", -1),
        };
    }
    *count = (int)machine.device_count;
    return shim_leave(*count > 0 ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device)
{
    shim_enter();
    shim_require(device >= 0 && device < machine.device_count, "there is no such device");
    machine.device = device;
    return shim_leave(cudaSuccess);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    shim_enter();
    shim_require(attribute == cudaDevAttrComputeCapabilityMajor && device == machine.device,
                 "an unknown attribute was asked for");
    *value = (int)machine.capability;
    return shim_leave(cudaSuccess);
}
