# The job's process links this too, and takes only what it calls: in_job/, which uses no library.
mpitap_layer(USES Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(mpitap_support PRIVATE fmt::fmt absl::strings)
mpitap_link_in_pieces(mpitap_support)
