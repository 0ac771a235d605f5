import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { folderWith } from "../support/folder.ts";
import { sh } from "./shell.ts";

/**
 * Replays a Dockerfile without Docker: each stage is a clean folder, and this machine's Node stands in for the base
 * image. Gives the last stage's `command`, `cwd` and `env`. An instruction that it does not know throws.
 */
export async function replayDockerfile(context, dockerfile = join(context, "Dockerfile")) {
  const isIgnored = dockerignore(context);
  const stages = new Map();
  let stage;
  const inStage = (path, { root, workdir } = stage) => join(root, posix.resolve(workdir, path));

  const instructions = {
    FROM(rest) {
      const [image, , name] = rest.split(/\s+/);
      stage = { image, root: folderWith(), workdir: "/", env: {} };
      stages.set(name, stage);
    },
    WORKDIR(path) {
      stage.workdir = posix.resolve(stage.workdir, path);
      mkdirSync(inStage("."), { recursive: true });
    },
    COPY(rest) {
      const [, from, paths] = /^(?:--from=(\S+) )?(.*)/.exec(rest);
      const sources = paths.split(/\s+/);
      const target = sources.pop();
      const root = from ? stages.get(from).root : context;
      const filter = (path) => Boolean(from) || !isIgnored(relative(context, path));
      for (const pattern of sources) {
        const found = matches(root, pattern).filter(filter);
        if (found.length === 0) throw new Error(`COPY finds no ${pattern}`);
        for (const source of found) {
          const isIntoFolder = !statSync(source).isDirectory() && /(^\.|\/)$/.test(target);
          const destination = inStage(isIntoFolder ? posix.join(target, posix.basename(source)) : target);
          cpSync(source, destination, { recursive: true, verbatimSymlinks: true, filter });
        }
      }
    },
    RUN: (command) => sh(command, inStage("."), stage.env),
    ENV: (pairs) => Object.assign(stage.env, Object.fromEntries(pairs.split(/\s+/).map((pair) => pair.split("=")))),
    EXPOSE() {},
    // Only the JSON form makes the program the first process.
    CMD: (json) => (stage.command = JSON.parse(json)),
  };
  for (const line of linesOf(dockerfile)) {
    const [, name, rest] = /^(\S+)\s+(.*)/.exec(line);
    if (!instructions[name]) throw new Error(`The replay does not know ${name}.`);
    await instructions[name](rest);
  }
  return { ...stage, cwd: inStage(".") };
}

function linesOf(file) {
  const lines = readFileSync(file, "utf8").replaceAll("\\\n", " ").split("\n");
  return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
}

function globSource(glob) {
  return glob.replace(/\*\*\/|\*|\./g, (token) => ({ "**/": "(.*/)?", "*": "[^/]*", ".": "\\." })[token]);
}

/** A wildcard is understood in the last segment. */
function matches(root, pattern) {
  if (!pattern.includes("*")) return [join(root, pattern)].filter(existsSync);
  const folder = join(root, posix.dirname(pattern));
  const wanted = new RegExp(`^${globSource(posix.basename(pattern))}$`);
  return readdirSync(folder).flatMap((name) => (wanted.test(name) ? join(folder, name) : []));
}

function dockerignore(context) {
  const file = join(context, ".dockerignore");
  const globs = existsSync(file) ? linesOf(file) : [];
  if (globs.some((glob) => glob.startsWith("!")))
    throw new Error("The replay does not know exceptions in .dockerignore.");
  const patterns = globs.map((glob) => new RegExp(`^${globSource(glob.replace(/\/$/, ""))}(/|$)`));
  return (path) => patterns.some((pattern) => pattern.test(path));
}
