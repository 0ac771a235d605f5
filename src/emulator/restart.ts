import type { Platform } from "./gateway/platform.js";
import type { Settings } from "./settings.js";
import { type Activity, SourceWatcher } from "./source-watcher.js";

/**
 * Retires every sandbox when the source changes, and reads the manifest again. Only a request starts a new sandbox,
 * so an agent that rewrites its own source cannot cause a loop.
 */
export function restartOnChange(folder: string, platform: Platform, reread: () => Settings): SourceWatcher {
  const { settings, sessions, journal } = platform;
  const tell = (message: string) => journal.report({ type: "notice", message });
  return new SourceWatcher(folder, {
    activity(): Activity {
      const views = sessions.list().map(({ view }) => view);
      if (views.some(({ status }) => status === "starting")) return "starting";
      return views.some(({ requests }) => requests > 0) ? "serving" : "none";
    },
    changed([first, ...others]) {
      tell(`${first}${others.length > 0 ? ` and ${others.length} more` : ""} changed.`);
      for (const session of sessions.list()) session.retire("The source changed.");
      try {
        // The name is in every URL that has been handed out.
        Object.assign(settings, reread(), { name: settings.name });
      } catch (error) {
        tell(`${(error as Error).message} The earlier settings stay.`);
      }
    },
    overflowed: () => tell("Some files are not watched: the folder holds too many, or they cannot be read."),
  });
}
