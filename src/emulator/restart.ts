import { allSessions, type Project } from "./gateway/platform.js";
import type { Settings } from "./settings.js";
import { type Activity, watchSource } from "./source-watcher.js";

/**
 * Retires every sandbox when the source changes, and reads the manifest again. Only a request or unfinished work
 * starts a new sandbox, so an agent that rewrites its own source cannot cause a loop.
 */
export function restartOnChange(
  folder: string,
  project: Project,
  reread: () => Settings[],
): ReturnType<typeof watchSource> {
  const { journal } = project;
  // Those that are made later are in no manifest.
  const agents = [...project.agents];
  const tell = (message: string) => journal.report({ type: "notice", message });
  return watchSource(folder, {
    activity(): Activity {
      const sessions = allSessions(project);
      if (sessions.some(({ view }) => view.status === "starting")) return "starting";
      return sessions.some(({ isServing }) => isServing) ? "serving" : "none";
    },
    changed([first, ...others]) {
      journal.sourceChanges++;
      tell(`${first}${others.length > 0 ? ` and ${others.length} more` : ""} changed.`);
      for (const session of allSessions(project)) session.retire("The source changed.");
      try {
        const fresh = reread();
        for (const { settings } of agents) {
          const isOnly = agents.length === 1 && fresh.length === 1;
          const own = fresh.find(({ service }) => isOnly || service === settings.service);
          // The name is in every URL that has been handed out, and no manifest gives the versions.
          const { name, versions, version, status, latestVersion, followsLatest } = settings;
          Object.assign(settings, own, { name, versions, version, status, latestVersion, followsLatest });
        }
        if (fresh.length !== agents.length) tell("An agent was added or removed. Start the emulator again for that.");
      } catch (error) {
        tell(`${(error as Error).message} The earlier settings stay.`);
      }
    },
    overflowed: () => tell("Some files are not watched: the folder holds too many, or they cannot be read."),
  });
}
