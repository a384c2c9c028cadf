# The driver is a shared library that holds most of this wing and some of the floor.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set_target_properties(cnuas_base cnuas_os PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_subdirectory(link)
add_subdirectory(ptx)
add_subdirectory(engine)
add_subdirectory(device)
add_subdirectory(function)
add_subdirectory(access)
add_subdirectory(driver)
add_subdirectory(nvml)
add_subdirectory(runtime)
add_subdirectory(ccl)
add_subdirectory(shmem)
add_subdirectory(compiler)
add_subdirectory(rack)

# All that running CUDA programs needs. Nothing here is needed for RDMA.
add_custom_target(gpu DEPENDS cnuas-cc cnuas-gpud cnuas-launch nccl shmem)
