cmake_minimum_required(VERSION 3.25)
project(aliquot VERSION 0.1.0 LANGUAGES C CXX ASM)

include(cmake/Settings.cmake)
include(cmake/Components.cmake)

# Most of the compiler's time goes on headers, so each target's sources are compiled as one. A source
# with options of its own stays apart.
option(CMAKE_UNITY_BUILD "Compile each target's sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# GCC then takes each source for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

aliquot_add_subdirectories(src)
add_subdirectory(packaging)

enable_testing()
add_custom_target(tests)
aliquot_add_subdirectories(tests)
add_subdirectory(bench)
