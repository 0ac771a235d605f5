// The files under a session's `$HOME`. They are there whether or not its sandbox runs.
import { lstat, mkdir, readdir, readFile, realpath, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { Refusal } from "../refusal.js";
import type { Call } from "./call.js";
import { requestedPage } from "./paging.js";
import { emptyReply, jsonReply, type Reply, unixTime } from "./reply.js";
import { ownSession } from "./session-routes.js";

const REFUSALS = new Map<string | undefined, [Refusal["code"], string]>([
  ["ENOENT", ["not_found", "The path was not found."]],
  ["ENOTEMPTY", ["conflict", "The folder is not empty. Add recursive=true."]],
  ["EISDIR", ["bad_request", "The path is a folder."]],
  ["ENOTDIR", ["bad_request", "The path takes a file for a folder."]],
  ["EEXIST", ["bad_request", "The path takes a file for a folder."]],
  ["ENAMETOOLONG", ["bad_request", "The path is too long."]],
]);

export function uploadFile(call: Call): Promise<Reply> {
  return atPath(call, async (file, path) => {
    const bytes = await call.body();
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, bytes);
    return jsonReply({ path, bytes_written: bytes.length }, 201);
  });
}

export function downloadFile(call: Call): Promise<Reply> {
  const headers = { "content-type": "application/octet-stream" };
  return atPath(call, async (file) => ({ status: 200, headers, body: [await readFile(file)] }));
}

export function listFiles(call: Call): Promise<Reply> {
  return atPath(call, async (folder, path) => {
    const { data: names, object: _, ...cursors } = requestedPage(call, (await readdir(folder)).sort(), String, "asc");
    const entries = await Promise.all(names.map((name) => entryOf(folder, name)));
    return jsonReply({ path: path || ".", entries, ...cursors });
  });
}

export function deleteFile(call: Call): Promise<Reply> {
  return atPath(call, async (file, path) => {
    if (!path) throw new Refusal("bad_request", "Name a file or a folder in path.");
    const recursive = call.url.searchParams.get("recursive") === "true";
    await (!recursive && (await lstat(file)).isDirectory() ? rmdir(file) : rm(file, { recursive }));
    return emptyReply();
  });
}

async function entryOf(folder: string, name: string): Promise<object> {
  const stats = await lstat(join(folder, name));
  const size = stats.isDirectory() ? 0 : stats.size;
  return { name, size, is_directory: stats.isDirectory(), modified_time: unixTime(stats.mtimeMs) };
}

/** Gives `work` the query's path on this machine, and from the home folder. */
async function atPath(call: Call, work: (file: string, path: string) => Promise<Reply>): Promise<Reply> {
  const session = ownSession(call, call.req.param("id"));
  const home = await realpath(await call.platform.sessions.homeOf(session));
  const asked = call.url.searchParams.get("path") ?? "";
  const file = join(home, asked);
  if (asked.includes("\0") || !(await staysUnder(home, file))) {
    throw new Refusal("bad_request", "The path must stay under the session's home folder.");
  }
  return work(file, relative(home, file).replaceAll(sep, "/")).catch((error: NodeJS.ErrnoException) => {
    const known = REFUSALS.get(error.code);
    throw known ? new Refusal(...known) : error;
  });
}

/** Beyond the home folder are the developer's own files, and a link that the agent made may lead there. */
async function staysUnder(home: string, file: string): Promise<boolean> {
  if (!(await lstat(file).catch(() => undefined))) return dirname(file) !== file && staysUnder(home, dirname(file));
  const path = await realpath(file).then(
    (real) => relative(home, real),
    () => "..",
  );
  return !isAbsolute(path) && path.split(sep)[0] !== "..";
}
