option(COLDSPOT_WORKLOADS "Build coldspot-workload, if the CUDA toolkit and cuDNN are found" ON)
if(NOT COLDSPOT_WORKLOADS)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::curand)
  message(STATUS "Skipping coldspot-workload: it needs a CUDA 12 or 13 toolkit with cuRAND")
  return()
endif()
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(STATUS "Skipping coldspot-workload: it needs cuDNN 9")
  return()
endif()

# Machine code for this machine's GPU, since PTX would add a compile to every workload.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities RESULT_VARIABLE status ERROR_QUIET)
  if(status EQUAL 0 AND capabilities MATCHES "^([0-9]+)\\.([0-9])")
    set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  else()
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)

add_library(workload OBJECT
  main.c workload.c runtime.c
  alloc.c conv.c conv_backend.c conv_check.c conv_legacy.c curand.c jit.c launch.c
  band_kernels.cu kernels.cu)
target_compile_features(workload PRIVATE cuda_std_17)
# A thousand launch stubs that never run are not worth optimising or describing.
set_source_files_properties(band_kernels.cu PROPERTIES COMPILE_OPTIONS "-Xcompiler=-O0,-g0")
target_include_directories(workload SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(workload PUBLIC ${CUDNN_LIBRARY} CUDA::curand ${CMAKE_DL_LIBS} m)

get_filename_component(cudnn_folder ${CUDNN_LIBRARY} DIRECTORY)
set(library_folders ${cudnn_folder} ${CUDAToolkit_LIBRARY_DIR})

function(add_workload_program name runtime)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE workload)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE CUDA CUDA_RUNTIME_LIBRARY ${runtime}
    INSTALL_RPATH "${library_folders}" BUILD_WITH_INSTALL_RPATH ON)
endfunction()

add_workload_program(coldspot-workload Static)
install(TARGETS coldspot-workload)
if(BUILD_TESTING)
  add_workload_program(coldspot-workload-shared Shared)
endif()

find_path(CUPTI_INCLUDE_DIR cupti.h
          HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
find_library(CUPTI_LIBRARY cupti
             HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/lib64)
if(BUILD_TESTING AND CUPTI_INCLUDE_DIR AND CUPTI_LIBRARY)
  add_library(bare-cupti MODULE bare_cupti.c)
  target_include_directories(bare-cupti SYSTEM PRIVATE
                             ${CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(bare-cupti PRIVATE ${CUPTI_LIBRARY} pthread)
endif()
