# The program behind test_emulator.py. It does not use csrc/.
cmake_minimum_required(VERSION 3.20)
project(planted LANGUAGES CXX)

add_compile_options(-Wall -Wextra)
if(GTSOPS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
add_subdirectory(.. emulator)

add_executable(planted main.cpp)
file(GLOB cases CONFIGURE_DEPENDS *.cu)
gtsops_emulate(planted ${cases})
