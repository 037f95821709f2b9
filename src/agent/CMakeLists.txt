find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# What the components in the subfolders build on.
add_library(aliquot_agent_base STATIC listening_socket.cc metrics.cc stop_signal.cc)
target_link_libraries(aliquot_agent_base PUBLIC aliquot_identity aliquot_metrics
                      fmt::fmt-header-only Threads::Threads)

aliquot_add_subdirectories(src/agent)

add_library(aliquot_agent STATIC broker.cc metrics_file.cc)
target_link_libraries(aliquot_agent PUBLIC aliquot_agent_base)

add_executable(aliquot-agent agent.cc assembly.cc command_line.cc health.cc main.cc)
target_link_libraries(aliquot-agent PRIVATE aliquot_agent aliquot_agent_dra aliquot_agent_monitor
                      aliquot_agent_parking aliquot_agent_plugin aliquot_http aliquot_manual
                      CLI11::CLI11)
target_compile_definitions(aliquot-agent PRIVATE ALIQUOT_VERSION="${PROJECT_VERSION}")
add_dependencies(aliquot-agent aliquot)  # It runs the wardens.
# It only puts the components together, and optimising CLI11 takes long.
target_compile_options(aliquot-agent PRIVATE -O0)
