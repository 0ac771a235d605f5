name: request-validator
requiredVersions:
  azd: ">=1.31.1"
  extensions:
    azure.ai.agents: ">=1.0.0-beta.9"
infra:
  provider: microsoft.foundry
services:
  ai-project:
    host: azure.ai.project
  request-validator:
    host: azure.ai.agent
    kind: hosted
    name: request-validator
    project: .
    uses: [ai-project]
    language: docker
    docker:
      path: Dockerfile
      remoteBuild: true
    # For local runs. In the cloud, the Dockerfile's CMD starts the agent.
    startupCommand: node --import tsx main.ts
    # This file is committed, so keep secrets out of it.
    env:
      CONFIDENCE_THRESHOLD: "0.6"
      MODEL_DEPLOYMENT: ${AZURE_AI_MODEL_DEPLOYMENT_NAME:-}
      KEY_VAULT_URL: ${KEY_VAULT_URL:-}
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
    # `agent-host check --fix` copies this from agent.ts.
    agentCard:
      description: >-
        Takes a software change request as JSON and returns a JSON verdict of approve, reject or needs_human_review,
        with findings and a confidence. Choose it before a deployment.
      version: "1.0"
      skills:
        - id: validate-request
          name: Validate request
          description: >-
            Accepts JSON with service, version, environment (development, staging or production), description,
            requestedBy and testsPassed, and optionally approvedBy, rollbackPlan, migratesData and downtimeMinutes.
            Returns the verdict.
          tags: [validation, change-management]
          examples:
            - >-
              {"service": "search", "version": "1.8.0", "environment": "staging",
              "description": "Rank exact matches above partial ones.", "requestedBy": "search-team", "testsPassed": true}
