# The install rules. Each part (host, sim, gpu, guest, manage, web) is a CMake component and a Debian package,
# and the target part_NAME builds it.
#
# The build's bin/ and lib/ go whole into PREFIX/lib/cnuas, and PREFIX/bin gets only links. Programs then find
# their files as they do in the build, and no compiler or loader meets our cuda.h or libnccl.so by accident.
set(tree lib/cnuas)
set(optional_parts ${CMAKE_CURRENT_BINARY_DIR}/optional-parts)
# The system's own for choice, since installing may run under sudo.
find_program(PYTHON python3 HINTS /usr/bin)

foreach(part IN ITEMS host sim gpu guest manage web)
  add_custom_target(part_${part})
endforeach()

# What os::find_beside_us says of a missing file. The first line that matches counts.
file(WRITE ${optional_parts}
  "lib/cnuas/firmware/bmc no package has it: in the source, run `./dev bmc-image` and then `./dev install`\n")
function(note_optional part path)
  if(NOT part STREQUAL host)
    file(APPEND ${optional_parts}
      "${path} install the package cnuas-${part}, or the part '${part}' with `./dev install`\n")
  endif()
endfunction()

# A target that the build left out is left out here too.
function(install_targets part)
  foreach(target IN LISTS ARGN)
    note_optional(${part} bin/${target})
    if(TARGET ${target})
      add_dependencies(part_${part} ${target})
      install(TARGETS ${target}
        RUNTIME DESTINATION ${tree}/bin COMPONENT ${part} LIBRARY DESTINATION ${tree}/lib COMPONENT ${part})
    endif()
  endforeach()
endfunction()

# install_folder(PART NAME [ARG...]): a folder of the build's lib/cnuas.
function(install_folder part name)
  note_optional(${part} lib/cnuas/${name})
  install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cnuas/${name}/ DESTINATION ${tree}/lib/cnuas/${name}
          COMPONENT ${part} OPTIONAL ${ARGN})
endfunction()

function(install_link part path target)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/links/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/links/${name} DESTINATION ${folder} COMPONENT ${part})
endfunction()

# Programs that users type get a link on the PATH, manual pages and completion. Those are made while installing,
# so that they cover whichever parts have been built.
function(install_commands part)
  install_targets(${part} ${ARGN})
  foreach(program IN LISTS ARGN)
    install_link(${part} bin/${program} ../${tree}/bin/${program})
    string(CONFIGURE [[
      execute_process(COMMAND "@PYTHON@" -B -m manuals "$<TARGET_FILE:@program@>" "@PROJECT_BINARY_DIR@/share/@program@"
                      WORKING_DIRECTORY "@CMAKE_CURRENT_SOURCE_DIR@" COMMAND_ERROR_IS_FATAL ANY)]] generate @ONLY)
    install(CODE "${generate}" COMPONENT ${part})
    install(DIRECTORY ${PROJECT_BINARY_DIR}/share/${program}/ DESTINATION share COMPONENT ${part})
  endforeach()
endfunction()

function(install_pkg_config name library description)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION share/pkgconfig COMPONENT gpu)
endfunction()

install_commands(host cnuas cnuasd cnuas-vswitchd cnuasgpu-link-switchd cnuaslink-cli)
install_targets(host cnuas-hostd cnuas_preload)
install(PROGRAMS ../examples/demo.sh DESTINATION ${tree}/lib/cnuas COMPONENT host)
install(FILES ${optional_parts} DESTINATION ${tree} COMPONENT host)
# Container images often drop /usr/share/doc, so the examples are only linked from there.
install(DIRECTORY ../examples DESTINATION share/cnuas COMPONENT host
        PATTERN *.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE
        PATTERN build EXCLUDE)
install_link(host share/doc/cnuas/examples ../../cnuas/examples)
install(DIRECTORY ../docs DESTINATION share/doc/cnuas COMPONENT host)
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../LICENSE DESTINATION share/doc/cnuas COMPONENT host)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(CnuasConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/CnuasConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/CnuasConfigVersion.cmake
        DESTINATION lib/cmake/Cnuas COMPONENT host)

install_targets(sim cnuas-sim cnuas-timing cnuas-facility)

install_commands(gpu cnuas-cc)
install_targets(gpu cnuas-gpud cnuas-launch cuda_driver nvml cnuasrt nccl shmem)
install_link(gpu ${tree}/lib/libnccl.so libcnuas-nccl.so)
install_link(gpu ${tree}/lib/libshmem.so libcnuas-shmem.so)
install_folder(gpu include)
install_folder(gpu cuda)
install(FILES cmake/CnuasGpu.cmake DESTINATION lib/cmake/Cnuas COMPONENT gpu)
install_pkg_config(cnuasrt cnuasrt "The CUDA runtime API and cuBLAS, on emulated accelerators")
install_pkg_config(cnuas-ccl "cnuas-nccl -lcnuasrt" "The NCCL API, on emulated accelerators")
install_pkg_config(cnuas-shmem "cnuas-shmem -lcnuasrt" "OpenSHMEM, on emulated accelerators")

add_dependencies(part_guest guest_sources)
install_folder(guest guest PATTERN CMakeLists.txt EXCLUDE PATTERN *.sh EXCLUDE)
install(PROGRAMS ../guest/image/build.sh ../guest/image/init.sh
        DESTINATION ${tree}/lib/cnuas/guest/image COMPONENT guest)

add_dependencies(part_manage management)
install_targets(manage cnuas-bmcd cnuas-ipmi-line cnuas-rackmond cnuas-redfishd)
install_folder(manage firmware PATTERN bmc EXCLUDE)
# The AST2600's image is mostly Debian's own kernel and programs, which our packages do not hand on.
install_folder(ast2600 firmware/bmc)

install_targets(web cnuas-serve)
install_folder(web web)
