cnuas_library(cm
  SOURCES
    agent.cc connection.cc conversation.cc endpoint.cc identifier.cc identifier_resolve.cc manager.cc message.cc
    path.cc service_lookup.cc
  USES cnuas_nic cnuas_subnet
  TESTS cm_test.cc
  TEST_USES cnuas_capture
  CASES_THAT_MAY_SKIP CmOnRoce.SaysWhatRealAdaptersSaidInTheSameSession)
