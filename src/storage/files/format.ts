import { closeSync, openSync, readSync } from "node:fs";
import { StorageError } from "../../foundry/storage-error.js";
import { isJsonObject } from "../../host/json.js";
import { type Descriptor, ignoring } from "../backend.js";
import type { Item, ItemInfo, Tags } from "../items.js";
import { readText, unlessMissing } from "./disk.js";

const FORMAT = 1;
export const ITEM_SUFFIX = ".jsonl";
// Room for the longest key and all tags, with every character escaped.
const headerBuffer = Buffer.allocUnsafe(32 * 1024);

/** The first line of an item's file. The value is the second, so that a listing need not read it. */
export interface Header {
  key: string;
  etag: string;
  tags: Tags;
  /** Sorts as the items were created. */
  position: string;
  createdAt: number;
  updatedAt: number;
  expiresAt: number | null;
}

export function storeText(name: string, settings: Descriptor): string {
  return `${JSON.stringify({ format: FORMAT, name, ...settings })}\n`;
}

export function readStoreFile(path: string): Descriptor | undefined {
  const text = readText(path);
  return text === undefined ? undefined : (parseVersioned(text, path) as unknown as Descriptor);
}

export function itemText(header: Header, json: string): string {
  return `${JSON.stringify({ format: FORMAT, ...header })}\n${json}\n`;
}

/** `undefined` when the item is missing or has expired. */
export function readItemFile(path: string): Item | undefined {
  const text = readText(path);
  if (text === undefined) return undefined;
  const header = parseHeader(text, path);
  return hasExpired(header) ? undefined : { ...infoOf(header), value: parse(text.slice(text.indexOf("\n")), path) };
}

/** The header of an item that may have expired. */
export function readHeader(path: string): Header | undefined {
  const file = unlessMissing(() => openSync(path, "r"));
  if (file === undefined) return undefined;
  try {
    const start = headerBuffer.subarray(0, readSync(file, headerBuffer));
    return parseHeader(start.toString("utf8", 0, start.indexOf("\n") + 1), path);
  } finally {
    closeSync(file);
  }
}

/** `undefined` also when the file is damaged. */
export function readHeaderIfWhole(path: string): Header | undefined {
  try {
    return readHeader(path);
  } catch (error) {
    return ignoring("unreadable")(error);
  }
}

export function hasExpired({ expiresAt }: Header): boolean {
  return expiresAt !== null && expiresAt <= Date.now();
}

export function infoOf({ key, etag, tags, createdAt, updatedAt }: Header): ItemInfo {
  const times = { createdAt: new Date(createdAt), updatedAt: new Date(updatedAt), observedAt: new Date(Date.now()) };
  return { key, etag, tags: { ...tags }, ...times };
}

function parseHeader(text: string, path: string): Header {
  const header = parseVersioned(text.slice(0, text.indexOf("\n")), path);
  const isWhole = ["key", "etag", "position"].every((name) => typeof header[name] === "string");
  if (!isWhole || !isJsonObject(header.tags)) throw damaged(path);
  return header as unknown as Header;
}

function parseVersioned(text: string, path: string): Record<string, unknown> {
  const record = parse(text, path);
  if (record.format === FORMAT) return record;
  throw new StorageError("unreadable", `${path} is not in format ${FORMAT}. A newer release may have written it.`);
}

function parse(text: string, path: string): Record<string, unknown> {
  try {
    const record: unknown = JSON.parse(text);
    if (isJsonObject(record)) return record;
  } catch {
    // The parser's message would quote the stored text.
  }
  throw damaged(path);
}

function damaged(path: string): StorageError {
  return new StorageError("unreadable", `${path} is damaged.`);
}
