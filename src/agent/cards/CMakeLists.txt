add_library(aliquot_agent_cards STATIC changes.cc diagnosis.cc driver_thread.cc fault_files.cc
            health.cc inventory.cc links.cc meter.cc mig_card.cc mig_control.cc mig_offer.cc nvml.cc
            root.cc simulation.cc survey.cc tegra.cc watcher.cc xid_listener.cc)
target_link_libraries(aliquot_agent_cards PUBLIC aliquot_agent_settings aliquot_driver aliquot_sim
                      aliquot_tenant Threads::Threads)

add_library(aliquot_agent_publisher STATIC node_report.cc publisher.cc)
target_link_libraries(aliquot_agent_publisher PUBLIC aliquot_agent_cards aliquot_kube_api)

# They run a few times a second at most.
target_compile_options(aliquot_agent_cards PRIVATE -O0)
target_compile_options(aliquot_agent_publisher PRIVATE -O0)
