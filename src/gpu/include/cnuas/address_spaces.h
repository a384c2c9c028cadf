#pragma once

#define __CNUAS_SPACE(Name, name, builtin, number)                                     \
  __CNUAS_DEVICE unsigned __is##Name(const void* pointer) { return builtin(pointer); } \
  __CNUAS_DEVICE size_t __cvta_generic_to_##name(const void* pointer) {                \
    return (size_t)(const __attribute__((address_space(number))) void*)pointer;        \
  }                                                                                    \
  __CNUAS_DEVICE void* __cvta_##name##_to_generic(size_t address) {                    \
    return (void*)(__attribute__((address_space(number))) void*)address;               \
  }
__CNUAS_SPACE(Global, global, __nvvm_isspacep_global, 1)
__CNUAS_SPACE(Shared, shared, __nvvm_isspacep_shared, 3)
__CNUAS_SPACE(Local, local, __nvvm_isspacep_local, 5)
