if(TARGET cnuas_api)
  cnuas_part(serve SOURCES serve_main.cc USES cnuas_api cnuas_facility)
  add_dependencies(cnuas-serve cnuas web)
endif()

add_executable(schemas schemas_main.cc)
target_link_libraries(schemas PRIVATE cnuas_lab_control)
target_compile_options(schemas PRIVATE ${QUICK_O0})
set_target_properties(schemas PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)

# Only the type checker and editors read these. The bundler drops the lines that import them.
if(TARGET web_tools)
  set(types ${PROJECT_SOURCE_DIR}/web/results.d.ts)
  add_custom_command(OUTPUT ${types} COMMAND schemas ${types} DEPENDS schemas COMMENT "Writing the web UI's types")
  add_custom_target(web_types DEPENDS ${types})
endif()
