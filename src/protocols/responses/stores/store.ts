/**
 * Where responses are kept, if not in the default place. The host does the rest: it keeps callers apart by their
 * keys, links turns into histories, and never changes a value. A value must stay until it is deleted.
 *
 * @example
 * const values = new Map<string, string>();
 * const store: ResponseStore = {
 *   get: async (key) => values.get(key),
 *   create: async (key, value) => !values.has(key) && Boolean(values.set(key, value)),
 *   delete: async (key) => values.delete(key),
 * };
 */
export interface ResponseStore {
  get(key: string): Promise<string | null | undefined>;
  /**
   * Stores a value unless the key has one, in one atomic step, and tells whether it did.
   *
   * @param key 64 hex digits.
   * @param value JSON text of any length.
   */
  create(key: string, value: string): Promise<boolean>;
  /** A key that has no value is not an error. */
  delete(key: string): Promise<unknown>;
}
