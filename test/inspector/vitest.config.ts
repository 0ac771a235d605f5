import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

// These need Chromium, so their names keep them out of `npm test`.
export default defineConfig({ test: { ...base.test, include: ["test/inspector/*.browser.ts"] } });
