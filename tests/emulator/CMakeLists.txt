# Defines gtsops_emulate(), which builds .cu files with the host compiler. See docs/emulator.md.

find_package(Threads REQUIRED)

add_library(gtsops_emulator OBJECT
  runtime/block.cpp
  runtime/fiber.cpp
  runtime/host_api.cpp
  runtime/launch.cpp
  runtime/shared_memory.cpp
  runtime/traps.cpp
  runtime/warp.cpp)
set_target_properties(gtsops_emulator PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_features(gtsops_emulator PUBLIC cxx_std_17)
target_compile_options(gtsops_emulator PRIVATE -O2 -g1)
target_include_directories(gtsops_emulator PUBLIC include)
target_link_libraries(gtsops_emulator PUBLIC Threads::Threads)
target_link_options(gtsops_emulator INTERFACE
  LINKER:--wrap=__assert_fail
  LINKER:--wrap=__ubsan_handle_type_mismatch_v1)

# gtsops_emulate(<target> <absolute .cu paths>...)
function(gtsops_emulate target)
  # Two architectures, so that between them the builds take both sides of `__CUDA_ARCH__ >= 800`.
  if(GTSOPS_SANITIZE)
    set(options -O1 -D__CUDA_ARCH__=750)
  else()
    set(options -O2 -D__CUDA_ARCH__=900)
  endif()
  list(APPEND options
    -g1 -UNDEBUG -ffp-contract=off -Wno-unknown-pragmas
    -fno-strict-aliasing      # Kernels view one buffer through several types.
    -fstack-clash-protection  # A large frame must not step over a fiber's guard pages.
    -fno-lto                  # --wrap misses calls that appear only at link time.
    -fsanitize=alignment -fsanitize-recover=alignment)  # Handled in runtime/traps.cpp.
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES
    LANGUAGE CXX
    COMPILE_OPTIONS "${options}")
  target_sources(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE gtsops_emulator)
endfunction()
