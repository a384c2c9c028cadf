if(TARGET cnuas_api)
  cnuas_part(serve SOURCES serve_main.cc USES cnuas_api cnuas_facility)
  add_dependencies(cnuas-serve cnuas web)
endif()
