/** Remembers results by key. A failure is forgotten, so that the next caller tries again. */
export class Memo {
  readonly #results = new Map<string, Promise<unknown>>();

  once<T>(key: string, load: () => Promise<T>): Promise<T> {
    const known = this.#results.get(key);
    if (known) return known as Promise<T>;
    const result = load();
    this.#results.set(key, result);
    result.catch(() => this.#results.delete(key));
    return result;
  }
}
