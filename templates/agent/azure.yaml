name: "my-agent"
requiredVersions:
  azd: ">=1.27.1"
  extensions:
    azure.ai.agents: ">=1.0.0-beta.9"
infra:
  provider: microsoft.foundry
services:
  ai-project:
    host: azure.ai.project
  "my-agent":
    host: azure.ai.agent
    kind: hosted
    name: "my-agent"
    project: .
    uses: [ai-project]
    language: docker
    docker:
      path: Dockerfile
      remoteBuild: true
    # For local runs. In the cloud, the Dockerfile's CMD starts the agent.
    startupCommand: npm start
    # This file is committed, so keep secrets out of it.
    env:
      LOG_LEVEL: info
    container:
      resources:
        cpu: "0.5"
        memory: 1Gi
    # What the container serves.
    protocols:
      - protocol: responses
        version: 2.0.0
      - protocol: invocations
        version: 2.0.0
      - protocol: a2a
        version: 1.0.0
    # What callers may use. A protocol must be in both lists.
    agentEndpoint:
      protocols: [responses, invocations, a2a]
      authorizationSchemes:
        - type: Entra
    # The same as in src/agent.ts.
    agentCard:
      description: Takes a support ticket as text and returns its queue and urgency as JSON.
      version: "1.0"
      skills:
        - id: route-ticket
          name: Route ticket
          description: Accepts the text of one ticket and returns the billing, technical or general queue.
          tags: [support]
          examples:
            - I was charged twice for one invoice.
