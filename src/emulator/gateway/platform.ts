import type { Journal } from "../journal/journal.js";
import type { FoundryServices } from "../services/server.js";
import type { Sessions } from "../sessions/sessions.js";
import type { Settings } from "../settings.js";

/** The parts of one emulator, which its routes share. */
export interface Platform {
  settings: Settings;
  sessions: Sessions;
  services: FoundryServices;
  journal: Journal;
}
