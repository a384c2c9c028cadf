cnuas_library(ptx SOURCES parser.cc tokens.cc USES cnuas_base)
