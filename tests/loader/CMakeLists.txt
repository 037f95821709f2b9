# Everything here lands in build/tests/bin/loader/PLATFORM. `make test` builds a platform only where
# its tools are installed.
if(ALIQUOT_SANITIZE)
  return()
endif()
set(CMAKE_UNITY_BUILD OFF)
include(ExternalProject)
include(kit/Kit.cmake)

set(output ${CMAKE_BINARY_DIR}/tests/bin/loader)
add_custom_target(loader_programs)
add_dependencies(tests loader_programs)

function(loader_place target platform)
  aliquot_test_program(${target})
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${output}/${platform}
    LIBRARY_OUTPUT_DIRECTORY ${output}/${platform})
  add_dependencies(loader_programs ${target})
endfunction()

function(loader_place_kit platform sysroot)
  loader_kit(${platform} "${sysroot}" targets)
  foreach(target IN LISTS targets)
    loader_place(${target} ${platform})
  endforeach()
endfunction()

loader_place_kit(native "")
if(EXISTS ${sysroot})
  loader_place_kit(old_glibc ${sysroot})
endif()

# Other preloads

function(loader_preload name source)
  add_library(${name} MODULE ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE ${ARGN})
  loader_place(${name} native)
endfunction()

loader_preload(allocator allocator.c)
loader_preload(forwarder forwarder.c)
foreach(way next default libc plain)
  string(TOUPPER ${way} macro)
  loader_preload(wrapper_${way}_call wrapper.c BY_${macro})
  loader_preload(wrapper_${way}_jump wrapper.c BY_${macro} JUMP)
  target_compile_options(wrapper_${way}_jump PRIVATE -O2)
endforeach()
foreach(target wrapper_plain_call wrapper_plain_jump)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/wrapper.map)
endforeach()

# Programs that start in unusual ways

function(loader_sanitized name)
  add_executable(${name} hello.c)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  loader_place(${name} native)
endfunction()

loader_sanitized(hello_asan -fsanitize=address)
loader_sanitized(hello_static_asan -fsanitize=address -static-libasan)
loader_sanitized(hello_tsan -fsanitize=thread)

add_executable(hello_static hello.c)
target_compile_definitions(hello_static PRIVATE STATIC)
target_link_options(hello_static PRIVATE -static)
loader_place(hello_static native)

find_program(MUSL_GCC musl-gcc)
if(MUSL_GCC)
  add_custom_command(OUTPUT ${output}/musl/hello DEPENDS hello.c
    COMMAND ${CMAKE_COMMAND} -E make_directory ${output}/musl
    COMMAND ${MUSL_GCC} -o ${output}/musl/hello ${CMAKE_CURRENT_SOURCE_DIR}/hello.c)
  add_custom_target(hello_musl DEPENDS ${output}/musl/hello)
  add_dependencies(loader_programs hello_musl)
endif()

# aarch64

function(loader_cross_compile name source)
  ExternalProject_Add(${name}
    SOURCE_DIR ${source}
    CMAKE_ARGS --log-level=NOTICE --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
      -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=${AARCH64_GXX}
      -DCMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE=${output}/aarch64
      -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=${output}/aarch64
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel ${cores}
    INSTALL_COMMAND ""
    BUILD_ALWAYS ON
    EXCLUDE_FROM_ALL ON)
  add_dependencies(tests ${name})
endfunction()

find_program(AARCH64_GXX aarch64-linux-gnu-g++)
if(AARCH64_GXX AND EXISTS ${ALIQUOT_TOOLS}/sysroot/aarch64-conda-linux-gnu/sysroot)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  loader_cross_compile(aarch64_library ${PROJECT_SOURCE_DIR}/src/preload)
  loader_cross_compile(aarch64_kit ${CMAKE_CURRENT_SOURCE_DIR}/kit)
endif()
