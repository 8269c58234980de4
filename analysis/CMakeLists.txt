mpitap_layer(USES mpitap_trace fmt::fmt absl::btree absl::flat_hash_map absl::strings Threads::Threads)
mpitap_compile_in_batches(mpitap_analysis)
# Joining a row's fields into vectors makes each load wait for the stores before it.
target_compile_options(mpitap_analysis PRIVATE -fno-tree-slp-vectorize)
