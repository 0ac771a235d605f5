/** Labels on an item, for `list` to filter by. */
export type Tags = Record<string, string>;

/** What is known about an item apart from its value. */
export interface ItemInfo {
  key: string;
  /** Changes with every write. Pass it as `ifMatch`. */
  etag: string;
  tags: Tags;
  createdAt: Date;
  updatedAt: Date;
  /** The store's own clock as it answered, to measure `updatedAt` against. `undefined` if the reply had no date. */
  observedAt: Date | undefined;
}

export interface Item<Value = Record<string, unknown>> extends ItemInfo {
  value: Value;
}

export interface ListFilter {
  /** Only the items that have all of these tags. */
  tags?: Tags | undefined;
  /** By time of creation. Default: `"desc"`, the newest first. */
  order?: "asc" | "desc" | undefined;
}

export interface ListOptions extends ListFilter {
  /** From 1 to 100. Default: 20. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

export interface Page {
  items: ItemInfo[];
  /** `undefined` on the last page. */
  next: string | undefined;
}

export function hasTags(item: { tags: Tags }, wanted: Tags = {}): boolean {
  return Object.keys(wanted).every((name) => item.tags[name] === wanted[name]);
}
