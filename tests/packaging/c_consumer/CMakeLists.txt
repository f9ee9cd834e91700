# A user's project that has no C++.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

find_package(rnnkit REQUIRED compiled)
add_executable(stream ../consumer/stream.c)
target_link_libraries(stream PRIVATE rnnkit::compiled)
