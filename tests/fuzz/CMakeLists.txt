# docs/fuzzing.md has the programs. Outside the sanitize preset they are never built, and serve only to give
# clang-tidy a command for each file.
add_custom_target(fuzzers)
include_directories(${PROJECT_SOURCE_DIR}/firmware ${PROJECT_SOURCE_DIR}/abi)

add_library(fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cc input.cc)
target_link_libraries(fuzz_driver PUBLIC cnuas_base)
# Paths through the mutator are no sign of progress.
set_source_files_properties(driver.cc PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)
add_library(fuzz_rdma STATIC EXCLUDE_FROM_ALL fabric.cc ring_driver.cc tamperer.cc)
target_link_libraries(fuzz_rdma PUBLIC cnuas_os cnuas_subnet)

function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_fuzzer(frames fuzz_rdma cnuas_capture cnuas_nic_bench)
add_fuzzer(management fuzz_rdma cnuas_cm)
add_fuzzer(rings fuzz_rdma cnuas_nic_bench)
add_fuzzer(uverbs fuzz_rdma cnuas_host)
add_fuzzer(rdma_cm fuzz_rdma cnuas_host)
add_fuzzer(pci fuzz_rdma cnuas_function cnuas_gpu_function)
target_sources(fuzz_pci PRIVATE pci_accelerator.cc pci_vnic.cc)
add_fuzzer(link cnuas_link_endpoint cnuas_link_switch)
add_fuzzer(modbus cnuas_firmware cnuas_shelf)
add_fuzzer(ptx cnuas_engine)
add_fuzzer(traces cnuas_training)
add_fuzzer(topologies cnuas_plan cnuas_training)
add_fuzzer(systems cnuas_scenario)
add_fuzzer(imports cnuas_import cnuas_step)
