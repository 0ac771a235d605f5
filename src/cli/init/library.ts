import { exec } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { PACKAGE_ROOT } from "../../emulator/package-root.js";

interface PackageJson {
  name: string;
  version: string;
  files: string[];
  engines: Record<string, string>;
  peerDependencies: Record<string, string>;
  peerDependenciesMeta: Record<string, { optional?: boolean }>;
  devDependencies: Record<string, string>;
}

export const library: PackageJson = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));

export const TARBALL_NAME: string = `${library.name}-${library.version}.tgz`;

/** Packs a copy with no scripts: some npm versions run `prepare` whatever they are told, and it needs the source. */
export async function packLibrary(): Promise<Buffer> {
  const copy = await mkdtemp(join(tmpdir(), "agent-host-init-"));
  try {
    for (const entry of [...library.files, "README.md", "LICENSE"]) {
      const source = join(PACKAGE_ROOT, entry);
      if (existsSync(source)) await cp(source, join(copy, entry), { recursive: true, dereference: true });
    }
    await writeFile(join(copy, "package.json"), JSON.stringify({ ...library, scripts: undefined }, undefined, 2));
    await promisify(exec)("npm pack --pack-destination . --offline --no-update-notifier --loglevel error", {
      cwd: copy,
    });
    return await readFile(join(copy, TARBALL_NAME));
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}
