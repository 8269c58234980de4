# A user's project that finds the installed mpitap.
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(mpitap 0.1 REQUIRED)
add_executable(solver solver.c)
target_link_libraries(solver PRIVATE mpitap::api)
add_custom_target(version ALL COMMAND mpitap::mpitap --version)
