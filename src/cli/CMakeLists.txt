find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(aliquot_cli STATIC ${sources})
# The command is copied to machines that have neither fmt nor ncurses.
target_link_libraries(aliquot_cli PUBLIC aliquot_census aliquot_driver aliquot_kube
                      fmt::fmt-header-only nlohmann_json::nlohmann_json libncursesw.a libtinfo.a)
# Parsing arguments takes no time, and optimising CLI11 takes long.
set_source_files_properties(command.cc PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS ALIQUOT_VERSION="${PROJECT_VERSION}")
# The control commands spend their time in system calls, and optimising fmt for each takes long too.
file(GLOB control_sources control/*.cc)
set_source_files_properties(${control_sources} PROPERTIES COMPILE_OPTIONS -O0)

add_executable(aliquot main.cc)
target_link_libraries(aliquot PRIVATE aliquot_cli)
