cmake_minimum_required(VERSION 3.16)
project(proxy CXX)

find_package(trimtab 0.3 REQUIRED)
find_package(Threads REQUIRED)

add_executable(proxy proxy.cpp)
target_compile_features(proxy PRIVATE cxx_std_17)
target_link_libraries(proxy PRIVATE Threads::Threads trimtab::trimtab) # or trimtab::static
