name: "my-agent"
requiredVersions:
  azd: ">=1.31.1"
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
    # What callers may use. A protocol that the container serves must be here too.
    agentEndpoint:
      protocols: [responses, invocations, a2a]
      authorizationSchemes:
        - type: Entra
    # `npm run check -- --fix` copies this from src/agent.ts.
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
  # There are no traces until the project has Application Insights, and `azd provision` makes none.
  # README.md has the commands that make one. Then take the `# ` off the lines below.
  # app-insights:
  #   host: azure.ai.connection
  #   uses: [ai-project]
  #   category: AppInsights
  #   target: ${APPLICATIONINSIGHTS_RESOURCE_ID}
  #   authType: ApiKey
  #   credentials:
  #     key: ${APPLICATIONINSIGHTS_CONNECTION_STRING}
  #   metadata:
  #     ApiType: Azure
  #     ResourceId: ${APPLICATIONINSIGHTS_RESOURCE_ID}
