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

function(add_host_test name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/tracer/ OUTPUT_VARIABLE tested)
  add_executable(host_${name} ${name}.c ${tested})
  target_include_directories(host_${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tracer)
  target_link_libraries(host_${name} PRIVATE cmocka ${CMAKE_DL_LIBS} pthread)
  set_target_properties(host_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME host.${name} COMMAND host_${name})
  set_tests_properties(host.${name} PROPERTIES LABELS host)
endfunction()

add_host_test(parts_test host/eh_frame.c core/peek.c host/restart.c host/tiling.c core/system.c)
add_host_test(stack_test frames/stack.c frames/layout.c core/peek.c core/system.c)
# Leaves out the functions that the test never calls, with what they need.
target_compile_options(host_stack_test PRIVATE -ffunction-sections)
target_link_options(host_stack_test PRIVATE LINKER:--gc-sections)
add_host_test(track_test host/track.c host/tiling.c)
target_link_options(host_track_test PRIVATE LINKER:--wrap=clock_gettime)
add_host_test(machine_test core/machine.c)
target_link_options(host_machine_test PRIVATE LINKER:--wrap=syscall,--wrap=prctl)
