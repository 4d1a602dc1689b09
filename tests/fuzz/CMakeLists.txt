# A libFuzzer program for each *_fuzz.c. They need a build of their own: see docs/importing.md.
option(COLDSPOT_FUZZ "Build the libFuzzer programs; needs Clang" OFF)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzz.c)
if(NOT COLDSPOT_FUZZ)
  # Still compiled, so that they keep up with the code and the linters see them.
  add_library(fuzz_targets OBJECT ${fuzzers})
  target_link_libraries(fuzz_targets PRIVATE analyzer)
  return()
endif()

target_compile_options(analyzer PRIVATE -fsanitize=fuzzer-no-link)
target_link_options(analyzer INTERFACE -fsanitize=fuzzer-no-link)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE analyzer)
endforeach()
