import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { resolve } from "node:path";

/** Vitest's global setup. It makes the folder in which the workers of one run share their bundles. */
export default function setUp(project) {
  mkdirSync(".built", { recursive: true });
  const folder = mkdtempSync(resolve(".built/run-"));
  project.provide("builtFolder", folder);
  return () => rmSync(folder, { recursive: true, force: true });
}
