// Devices' properties, a context's settings, and the names of errors.
#pragma once

#include "gpu/driver/driver.h"

namespace cnuas::gpu::driver {

struct ErrorText {
  cudaError_t error;
  const char *name, *words;
};

ErrorText text_of(cudaError_t error);

// Those of the machine, whichever are visible, and the memory of one. Neither starts a context.
const std::vector<Found>& all_devices();
DeviceState state_of(const Found& device);

cudaDeviceProp properties_of(int ordinal);
int device_with_bus_id(const char* id);
void check_context_flags(unsigned flags);
void set_context_flags(unsigned flags);
void write_bus_id(char* text, int room, int device);
void read_attribute(int* value, cudaDeviceAttr attribute, int device);
void read_limit(size_t* value, cudaLimit limit);
void set_limit(cudaLimit limit, size_t value);
void synchronize_context();

}  // namespace cnuas::gpu::driver
