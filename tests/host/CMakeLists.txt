if(NOT TARGET coldspot_tracer)
  return()
endif()

# Optimised and without frame pointers, like the libraries that the sampler meets.
function(add_host_subject target)
  target_compile_options(${target} PRIVATE -O2 -fomit-frame-pointer -fno-optimize-sibling-calls
                                           -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} pthread)
endfunction()

add_executable(host_program program.c)
add_host_subject(host_program)
add_library(host_subject MODULE subject.c)
add_host_subject(host_subject)
foreach(name first second)
  add_library(host_plugin_${name} MODULE plugin.c)
  target_compile_definitions(host_plugin_${name} PRIVATE WORK=${name}_work)
  add_host_subject(host_plugin_${name})
endforeach()

set(host ${PROJECT_SOURCE_DIR}/tracer/host)
add_executable(host_parts_test parts_test.c ${host}/eh_frame.c ${host}/peek.c ${host}/restart.c
                               ${host}/tiling.c ${PROJECT_SOURCE_DIR}/tracer/core/system.c)
target_include_directories(host_parts_test PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tracer)
target_link_libraries(host_parts_test PRIVATE cmocka ${CMAKE_DL_LIBS} pthread)
set_target_properties(host_parts_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME host.parts_test COMMAND host_parts_test)
set_tests_properties(host.parts_test PROPERTIES LABELS host)
