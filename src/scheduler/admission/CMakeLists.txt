aliquot_component(admission aliquot_core aliquot_kube aliquot_report aliquot_vendors)
target_compile_options(aliquot_admission PRIVATE $<$<CONFIG:Release>:-O1>)
