aliquot_component(vendors aliquot_kube)

# Much of it is tables, which are slow to optimise.
target_compile_options(aliquot_vendors PRIVATE $<$<CONFIG:Release>:-O1>)
