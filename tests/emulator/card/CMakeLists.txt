cmake_minimum_required(VERSION 3.24)
project(no_streams CXX)

add_library(no_streams SHARED no_streams.cpp)
target_compile_features(no_streams PRIVATE cxx_std_17)
