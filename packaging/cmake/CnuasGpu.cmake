# The component `gpu`: the libraries Cnuas::runtime (CUDA and cuBLAS), Cnuas::ccl (NCCL) and Cnuas::shmem, the
# compiler Cnuas::cc, and cnuas_cuda_sources().
set(Cnuas_gpu_FOUND TRUE)
if(TARGET Cnuas::cc)
  return()
endif()

add_executable(Cnuas::cc IMPORTED)
set_target_properties(Cnuas::cc PROPERTIES IMPORTED_LOCATION "${_cnuas_tree}/bin/cnuas-cc")

function(_cnuas_import_library name file)
  add_library(Cnuas::${name} SHARED IMPORTED)
  set_target_properties(Cnuas::${name} PROPERTIES
    IMPORTED_LOCATION "${_cnuas_tree}/lib/${file}"
    IMPORTED_SONAME ${file}
    INTERFACE_INCLUDE_DIRECTORIES "${_cnuas_tree}/lib/cnuas/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

_cnuas_import_library(runtime libcnuasrt.so)
_cnuas_import_library(ccl libcnuas-nccl.so Cnuas::runtime)
_cnuas_import_library(shmem libcnuas-shmem.so Cnuas::runtime)

# cnuas_cuda_sources(TARGET FILE.cu... [OPTIONS FLAG...]) has cnuas-cc compile the files into the target, with the
# target's include directories and definitions. The target must link Cnuas::runtime, or one of the other two.
function(cnuas_cuda_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" OPTIONS)
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    string(MD5 hash "${source}")
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}-${stem}-${hash}.o")
    add_custom_command(OUTPUT "${object}"
      COMMAND Cnuas::cc -c -fPIC -MD -MF "${object}.d" ${arg_OPTIONS}
              "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
              "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>" "${source}" -o "${object}"
      DEPENDS "${source}" DEPFILE "${object}.d" COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE "${object}")
  endforeach()
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
