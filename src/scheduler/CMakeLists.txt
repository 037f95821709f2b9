find_package(CLI11 REQUIRED)

aliquot_add_subdirectories(src/scheduler)

aliquot_component(scheduler aliquot_admission aliquot_http aliquot_kube_api aliquot_report
                  aliquot_scheduler_core aliquot_tls)

add_executable(aliquot-scheduler main.cc)
target_link_libraries(aliquot-scheduler PRIVATE aliquot_manual aliquot_scheduler CLI11::CLI11)
target_compile_definitions(aliquot-scheduler PRIVATE ALIQUOT_VERSION="${PROJECT_VERSION}")

# Optimising CLI11 takes long.
target_compile_options(aliquot-scheduler PRIVATE -O0)

# The linker keeps the first copy of each template, and an unoptimised one would serve the optimised
# code too. So the libraries that every request runs through come before main.cc.
set(hot aliquot_kube aliquot_placement aliquot_scheduler_core aliquot_http)
list(TRANSFORM hot REPLACE ".+" "$<TARGET_FILE:\\0>")
target_link_options(aliquot-scheduler PRIVATE LINKER:--whole-archive ${hot}
                    LINKER:--no-whole-archive)
