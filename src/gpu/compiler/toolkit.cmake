# lib/cnuas/include has all our headers, and lib/cnuas/cuda is the directory that serves as CUDA_HOME.
set(all_headers ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/include)
set(home ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/cuda)
file(MAKE_DIRECTORY ${home}/bin ${home}/include)
file(CREATE_LINK ../../../../bin/cnuas-cc ${home}/bin/nvcc SYMBOLIC)
file(CONFIGURE OUTPUT ${home}/nvvm/libdevice/README CONTENT
     "CMake needs this directory to exist. The device's library is in Cnuas's headers.\n")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/../include ../include/*)
foreach(header ${headers})
  configure_file(../include/${header} ${all_headers}/${header} COPYONLY)
  # A toolkit has no NCCL or OpenSHMEM, and ours must not hide those that a user has built.
  string(REGEX MATCH "^[^/]+" entry ${header})
  if(NOT entry MATCHES "^(nccl|shmem)\\.h$")
    file(CREATE_LINK ../../include/${entry} ${home}/include/${entry} SYMBOLIC)
  endif()
endforeach()

# Each name that programs link with is a linker script. Our libraries have no soname, so a program records the
# whole path that the script gives: it needs no rpath, and never loads NVIDIA's library by mistake.
function(link_as library up)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${home}/lib64/${name} CONTENT "INPUT(${up}/${library})\n")
  endforeach()
endfunction()
link_as(libcnuasrt.so ../../.. libcudart.so libcudart_static.a libcublas.so libcublas_static.a libcublasLt.so
        libcublasLt_static.a libcurand.so libcurand_static.a libnvToolsExt.so)
foreach(name IN ITEMS libcuda.so libnvidia-ml.so)
  link_as(${name}.1 ../../.. ${name})
  link_as(${name}.1 ../../../.. stubs/${name})
  file(CREATE_LINK ../../../${name}.1 ${home}/lib64/${name}.1 SYMBOLIC)
endforeach()
foreach(empty IN ITEMS libcudadevrt.a libculibos.a)
  file(CONFIGURE OUTPUT ${home}/lib64/${empty} CONTENT "!<arch>\n")
endforeach()
file(CREATE_LINK ../../../libcnuasrt.so ${home}/lib64/libcudart.so.12 SYMBOLIC)
