# Enough for `agent-host dev`. To deploy, give each agent an image, as ../request-validator does.
name: delegation
services:
  editor:
    host: azure.ai.agent
    kind: hosted
    name: editor
    project: .
    startupCommand: node --import tsx editor.ts
    protocols:
      - protocol: responses
        version: 2.0.0
      - protocol: invocations
        version: 2.0.0
      - protocol: a2a
        version: 1.0.0
    agentEndpoint:
      protocols: [responses, invocations, a2a]
  writer:
    host: azure.ai.agent
    kind: hosted
    name: writer
    project: .
    startupCommand: node --import tsx writer.ts
    protocols:
      - protocol: a2a
        version: 1.0.0
    agentEndpoint:
      protocols: [a2a, responses]
