# init merges this into the base template's manifest.
services:
  ai-project:
    deployments:
      - name: chat
        model: { format: OpenAI, name: gpt-5.4-mini, version: "2026-03-17" }
        sku: { name: GlobalStandard, capacity: 10 }
  "my-agent":
    env:
      MODEL_DEPLOYMENT: chat
    agentCard:
      description: Takes a customer's message as text and replies as text. It can look up orders.
      skills:
        - id: order-status
          name: Order status
          description: Accepts a question that names an order and says where that order is.
          tags: [support]
          examples:
            - Where is order 1001?
