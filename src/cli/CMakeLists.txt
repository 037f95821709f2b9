find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(aliquot_cli STATIC ${sources})
# The command is copied to machines that have neither fmt nor ncurses.
target_link_libraries(aliquot_cli PUBLIC aliquot_admission_checks aliquot_census aliquot_driver
                      aliquot_manual fmt::fmt-header-only nlohmann_json::nlohmann_json
                      libncursesw.a libtinfo.a)
# Parsing arguments takes no time, and optimising CLI11 takes long.
set_source_files_properties(command.cc PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS ALIQUOT_VERSION="${PROJECT_VERSION}")
# One unit for each folder. <term.h> makes macros of common words.
set_target_properties(aliquot_cli PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(control/screen.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The commands spend their time in system calls, and in the libraries that they link.
target_compile_options(aliquot_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(aliquot main.cc)
target_link_libraries(aliquot PRIVATE aliquot_cli)
