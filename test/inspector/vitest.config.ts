import { defineConfig } from "vitest/config";
import { settings } from "../../vitest.config.ts";

// These need Chromium, so their names keep them out of `npm test`.
export default defineConfig({ test: { ...settings, include: ["test/inspector/*.browser.ts"] } });
