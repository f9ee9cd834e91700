# Unlike ../consumer, this leaves the standard to Conan's profile.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(rnnkit 1.0 REQUIRED)
add_executable(train ../consumer/train.cpp)
target_link_libraries(train PRIVATE rnnkit::rnnkit)
