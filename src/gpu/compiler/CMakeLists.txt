add_executable(cnuas-cc dialect.cc host_symbols.cc main.cc options.cc toolkit.cc)
target_link_libraries(cnuas-cc PRIVATE cnuas_os cnuas_ptx ${CMAKE_DL_LIBS})
target_compile_definitions(cnuas-cc PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas-cc PRIVATE ${QUICK_O0})
add_dependencies(cnuas-cc cnuasrt)

include(toolkit.cmake)
