# Builds gtsops._core. setup.py drives this; see docs/install.md for the settings.
cmake_minimum_required(VERSION 3.24)
project(gtsops LANGUAGES CXX)

option(GTSOPS_EMULATOR "Build the CUDA sources for the CPU, for tests" OFF)
option(GTSOPS_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
set(GTSOPS_EMULATOR_CPU "" CACHE STRING "The one CPU level that the emulator also holds, if any")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

include_directories(csrc)
# Fused multiply-add would make distances differ between devices.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-strict-aliasing;-Wall>")
if(GTSOPS_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_definitions(GTSOPS_SANITIZE _GLIBCXX_ASSERTIONS)
  # The checks left out take most of the time to compile, and AddressSanitizer covers their faults.
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    -fno-sanitize=null,object-size,pointer-overflow,vptr
    $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB bind_sources CONFIGURE_DEPENDS csrc/module.cpp csrc/*/bind.cpp)
file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/*/*_cpu.cpp)
file(GLOB host_sources CONFIGURE_DEPENDS csrc/*/*_host.cpp)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS csrc/*.cu)

# One translation unit for all the bindings, since pybind11 is most of their compile time.
add_library(bindings OBJECT ${bind_sources})
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(bindings PRIVATE pybind11::module)
target_compile_options(bindings PRIVATE -O1 -Wno-missing-braces)
target_compile_options(bindings PRIVATE -fno-sanitize=all -UGTSOPS_SANITIZE)  # They hold no kernel.
Python_add_library(_core MODULE WITH_SOABI $<TARGET_OBJECTS:bindings> ${host_sources})
target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX)

set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)

# Compiles the kernels for `level`, to be called as the CpuLevel `name`.
function(add_cpu_level level name)
  add_library(cpu_${level} OBJECT ${cpu_sources})
  target_compile_definitions(cpu_${level} PRIVATE GTSOPS_LEVEL=${name})
  target_compile_options(cpu_${level} PRIVATE ${${level}_flags})
  target_link_libraries(cpu_${level} PRIVATE OpenMP::OpenMP_CXX)
  target_sources(_core PRIVATE $<TARGET_OBJECTS:cpu_${level}>)
  target_compile_definitions(bindings PRIVATE GTSOPS_WITH_CPU)
endfunction()

if(NOT GTSOPS_EMULATOR)
  # Levels go in ascending order: of the standard library's inline functions, the linker keeps the
  # first copy, which must be one that every caller's processor can run.
  add_cpu_level(baseline baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_cpu_level(avx2 avx2)
    add_cpu_level(avx512 avx512)
    target_compile_definitions(bindings PRIVATE GTSOPS_X86)
  endif()
elseif(GTSOPS_EMULATOR_CPU)
  add_cpu_level(${GTSOPS_EMULATOR_CPU} baseline)
endif()

if(GTSOPS_EMULATOR)
  add_subdirectory(tests/emulator)
  gtsops_emulate(_core ${cuda_sources})
  set(cuda_archs emulated)
else()
  include(csrc/cuda.cmake)
endif()
if(cuda_archs)
  target_compile_definitions(bindings PRIVATE GTSOPS_WITH_CUDA)
endif()

list(JOIN cuda_archs " " cuda_archs)
target_compile_definitions(bindings PRIVATE
  GTSOPS_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
  GTSOPS_CUDA_ARCHS="${cuda_archs}"
  GTSOPS_CUDA_TOOLKIT="${CMAKE_CUDA_COMPILER_VERSION}")
