if(NOT TARGET cnuas_http OR NOT TARGET web)
  message(STATUS "libmicrohttpd or npm is missing, so `cnuas serve` is left out")
  return()
endif()

cnuas_library(api
  SOURCES commands.cc events.cc guard.cc http.cc metrics.cc openapi.cc pages.cc routes.cc site.cc
  USES cnuas_http cnuas_lab_control cnuas_crypto)
target_compile_definitions(cnuas_api PRIVATE CNUAS_VERSION="${PROJECT_VERSION}")
target_compile_options(cnuas_api PRIVATE ${QUICK_OG})
