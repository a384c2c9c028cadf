cnuas_library(engine
  SOURCES
    address_space.cc assembler.cc atomics.cc control.cc decode.cc launch.cc layout.cc lower_control.cc
    lower_convert.cc lower_float.cc lower_integer.cc lower_memory.cc lowering.cc meetings.cc operations.cc processor.cc
    scalar_operations.cc services.cc warp.cc
  USES cnuas_ptx Threads::Threads
  TESTS engine_test.cc)
# Registers are bytes that ops read as any type, and a*b+c must round as the kernel says.
set(lane_options -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_compile_options(cnuas_engine PRIVATE ${lane_options})
# These run in any rounding mode. Without this, clang turns an unsigned 0 into -0.0 when rounding down.
set_source_files_properties(scalar_operations.cc PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-frounding-math>)
# Decoding is done once, so these are built for a short compile.
set_source_files_properties(
  assembler.cc decode.cc layout.cc lower_control.cc lower_convert.cc lower_float.cc lower_integer.cc
  lower_memory.cc lowering.cc
  PROPERTIES COMPILE_OPTIONS ${QUICK_OG})

function(add_simd_target name)
  add_library(cnuas_simd_${name} OBJECT simd_target.cc)
  target_compile_definitions(cnuas_simd_${name} PRIVATE
    CNUAS_SIMD_TARGET=${name}_target CNUAS_SIMD_NAME="${name}")
  target_compile_options(cnuas_simd_${name} PRIVATE -O3 ${lane_options} ${ARGN})
  target_sources(cnuas_engine PRIVATE $<TARGET_OBJECTS:cnuas_simd_${name}>)
endfunction()

add_simd_target(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_simd_target(avx2 -mavx2 -mfma -mbmi -mbmi2)
  add_simd_target(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mbmi -mbmi2
                  -mprefer-vector-width=512)
endif()
