add_executable(cnuas-cc dialect.cc main.cc options.cc)
target_link_libraries(cnuas-cc PRIVATE cnuas_os)
target_compile_definitions(cnuas-cc PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas-cc PRIVATE ${QUICK_O0})
add_dependencies(cnuas-cc cnuasrt)

# It finds the headers beside the runtime.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/../include ../include/*)
foreach(header ${headers})
  configure_file(../include/${header} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/include/${header} COPYONLY)
endforeach()
