# Adds the CUDA kernels to _core if there is an nvcc, and sets cuda_archs to what was built.

if("$ENV{GTSOPS_CUDA}" STREQUAL "0")
  return()
endif()
find_program(CMAKE_CUDA_COMPILER nvcc
  HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
if(DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "$ENV{CUDACXX}")
endif()
if(NOT CMAKE_CUDA_COMPILER)
  if("$ENV{GTSOPS_CUDA}" STREQUAL "1")
    message(FATAL_ERROR "GTSOPS_CUDA=1, but nvcc was not found: add it to PATH or set CUDA_HOME")
  endif()
  return()
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "gtsops needs CUDA 12 or newer, and nvcc is ${CMAKE_CUDA_COMPILER_VERSION}: "
                      "set CUDA_HOME to a newer toolkit, or GTSOPS_CUDA=0 to build for the CPU")
endif()

# Code for X.0 runs on every X.y, and the PTX at the end on whatever comes later.
string(REGEX MATCHALL "[^ ;,]+" cuda_archs "$ENV{TORCH_CUDA_ARCH_LIST}")
if(NOT cuda_archs)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    set(cuda_archs 7.5 8.0 9.0 10.0 12.0+PTX)
  elseif(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    set(cuda_archs 7.0 8.0 9.0 10.0 12.0+PTX)
  else()
    set(cuda_archs 7.0 8.0 9.0+PTX)
  endif()
endif()

set(architectures)
set(requested ${cuda_archs})
set(cuda_archs)
foreach(arch IN LISTS requested)
  if(NOT arch MATCHES "^([0-9]+)\\.([0-9][af]?)(\\+PTX)?$")
    message(FATAL_ERROR "TORCH_CUDA_ARCH_LIST takes entries like 8.6 or 9.0+PTX; got '${arch}'")
  endif()
  # Container images list cards that lack the warp primitives used here.
  if(CMAKE_MATCH_1 LESS 7)
    message(WARNING "Leaving out ${arch}: gtsops needs compute capability 7.0 or newer")
    continue()
  endif()
  list(APPEND cuda_archs ${arch})
  list(APPEND architectures ${CMAKE_MATCH_1}${CMAKE_MATCH_2}-real)
  if(CMAKE_MATCH_3)
    list(APPEND architectures ${CMAKE_MATCH_1}${CMAKE_MATCH_2}-virtual)
  endif()
endforeach()
if(NOT cuda_archs)
  message(FATAL_ERROR "TORCH_CUDA_ARCH_LIST names no compute capability of 7.0 or newer")
endif()

target_sources(_core PRIVATE ${cuda_sources})
set_target_properties(_core PROPERTIES
  CUDA_ARCHITECTURES "${architectures}"
  CUDA_RUNTIME_LIBRARY Static
  CUDA_STANDARD 17
  CUDA_VISIBILITY_PRESET hidden)
target_compile_options(_core PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-ffp-contract=off;--threads=0>")
