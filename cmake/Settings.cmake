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

execute_process(COMMAND ${ALIQUOT_ROOT}/scripts/setup.sh where
                OUTPUT_VARIABLE ALIQUOT_TOOLS OUTPUT_STRIP_TRAILING_WHITESPACE)
