# The conformance checks that are expected to fail, because they need parts of MCP that are not served.
server:
  # No tool can demand a capability of the client. A call that cannot be approved is denied, as a result.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # Only tools are served.
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
