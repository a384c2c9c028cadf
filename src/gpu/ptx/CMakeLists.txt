cnuas_library(ptx SOURCES link.cc parser.cc tokens.cc USES cnuas_base)
set_source_files_properties(link.cc PROPERTIES COMPILE_OPTIONS ${QUICK_OG})
