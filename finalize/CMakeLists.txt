# in_job/ starts the child that does the rest, and is built into each back end.
mpitap_layer(WITHOUT "^in_job/" USES mpitap_writers mpitap_report mpitap_recorder)
mpitap_compile_in_batches(mpitap_finalize)
target_link_libraries(mpitap_finalize PRIVATE nlohmann_json::nlohmann_json otf2)
