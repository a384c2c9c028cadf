# The shim is loaded into other people's programs, so it needs libc alone and exports only what it interposes.
add_library(cnuas_preload MODULE
  blade.cc call_sites.cc descriptor_calls.cc descriptor_table.cc device.cc file_cuts.cc file_pages.cc interfaces.cc
  last_words.cc mappings.cc memory_link.cc names.cc open_file.cc page_set.cc paths.cc pinning.cc provider_repairs.cc
  sockets.cc symbol_lookup.cc trace.cc umad.cc uverbs.cc verbs_library.cc)
set_target_properties(cnuas_preload PROPERTIES
  OUTPUT_NAME cnuas-preload CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
# libc declares many pointers non-null that programs do pass as null, and fortifying would rename our functions.
target_compile_options(cnuas_preload PRIVATE
  -fno-exceptions -fno-rtti -fasynchronous-unwind-tables -ftls-model=initial-exec -fno-sanitize=all
  -fno-delete-null-pointer-checks -Wno-nonnull-compare -Wno-ignored-attributes -U_FORTIFY_SOURCE)
target_link_options(cnuas_preload PRIVATE -nodefaultlibs -fno-sanitize=all LINKER:-z,defs LINKER:-z,now)
target_link_libraries(cnuas_preload PRIVATE c gcc)
