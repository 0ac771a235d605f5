/**
 * A map whose entries come and go with each call. V8 replaces such a map's table again and again, and an old table keeps
 * its values, with all that they reach, until a full collection. Here it keeps only empty boxes.
 */
export class ShortLivedMap<Value> {
  readonly #boxes = new Map<string | number, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  get(key: string | number): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  set(key: string | number, value: Value): void {
    const box = this.#boxes.get(key);
    if (box) box.value = value;
    else this.#boxes.set(key, { value });
  }

  /** Returns whether the key was there. */
  delete(key: string | number): boolean {
    const box = this.#boxes.get(key);
    if (box) box.value = undefined;
    return this.#boxes.delete(key);
  }

  values(): Value[] {
    return Array.from(this.#boxes.values(), ({ value }) => value as Value);
  }
}
