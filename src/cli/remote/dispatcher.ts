interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean;
}

/** Where `fetch` keeps its own dispatcher, under the key of the newest interface first. */
const KEYS = [2, 1].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));

/** Node's `fetch` gives up after five silent minutes, whatever its signal says. With this, only the signal decides. */
export const PATIENT_DISPATCHER = {
  dispatch(options, handler) {
    const own: Dispatcher = KEYS.map((key) => Reflect.get(globalThis, key)).find(Boolean);
    return own.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
} satisfies Dispatcher as unknown as NonNullable<RequestInit["dispatcher"]>;
