# Language, warnings and output folders, shared by the main build and the library's own builds.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

get_filename_component(ALIQUOT_ROOT ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
include_directories(${ALIQUOT_ROOT}/src)
add_compile_options(-Wall -Wextra -Wconversion -Werror)
include(${CMAKE_CURRENT_LIST_DIR}/Sanitizers.cmake)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${ALIQUOT_ROOT} ${CCACHE})
endif()

# Cached, since `sudo make install` may configure again with root's home folder.
if(NOT ALIQUOT_TOOLS OR DEFINED ENV{ALIQUOT_TOOLS})
  execute_process(COMMAND ${ALIQUOT_ROOT}/scripts/setup.sh where
                  OUTPUT_VARIABLE tools OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(ALIQUOT_TOOLS ${tools} CACHE PATH "Where scripts/setup.sh puts what it fetches" FORCE)
endif()

# glibc 2.17. -B and -L put it before the places where a cross-compiler looks by itself.
set(sysroot ${ALIQUOT_TOOLS}/sysroot/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
set(sysroot_link_options
    --sysroot=${sysroot} -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64 -L${sysroot}/lib64)
