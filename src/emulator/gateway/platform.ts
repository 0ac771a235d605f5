import type { Journal } from "../journal/journal.js";
import type { ProjectServices } from "../services/server.js";
import type { Session } from "../sessions/session.js";
import type { Sessions } from "../sessions/sessions.js";
import type { Settings } from "../settings.js";

/** What serves one agent: its own settings and sessions, and the parts that its project shares. */
export interface Platform {
  settings: Settings;
  sessions: Sessions;
  services: ProjectServices;
  journal: Journal;
}

/** The one project of an emulator. */
export interface Project {
  /** The manifest's, in its order, and then those made through the API. One that has been deleted stays here. */
  agents: readonly [Platform, ...Platform[]];
  addAgent(settings: Settings): Platform;
  /** When the emulator started, which is when its agents and their versions were made. */
  createdAt: number;
  services: ProjectServices;
  journal: Journal;
}

export function existingAgents({ agents }: Project): Platform[] {
  return agents.filter(({ settings }) => settings.versions.size > 0);
}

export function agentNamed(project: Project, name: string | undefined): Platform | undefined {
  return existingAgents(project).find(({ settings }) => settings.name === name);
}

/** The session of this id in the named agent, or with no name in the first agent that has one. */
export function findSession({ agents }: Project, id: string, agent?: string): Session | undefined {
  const searched = agents.filter(({ settings }) => agent === undefined || settings.name === agent);
  return searched.map(({ sessions }) => sessions.get(id)).find(Boolean);
}

/** The sessions of all agents, oldest first. */
export function allSessions({ agents }: Project): Session[] {
  return agents.flatMap(({ sessions }) => sessions.list()).sort((a, b) => a.createdAt - b.createdAt);
}
