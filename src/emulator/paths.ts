export const PROJECT_PATH = "/api/projects/local";

/** Where the platform asks a container for its Agent Card. */
export const CARD_PATH = "/a2a/.well-known/agent-card.json";

export function endpointPath(name: string): string {
  return `${PROJECT_PATH}/agents/${name}/endpoint`;
}
