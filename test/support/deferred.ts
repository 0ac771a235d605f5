/** A promise with its `resolve`, so that a test decides when an agent goes on. */
export function deferred() {
  const result = {};
  result.promise = new Promise((resolve) => Object.assign(result, { resolve }));
  return result;
}
