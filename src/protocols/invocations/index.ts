export type { InvocationContext, InvocationHandler } from "./handler.js";
export { invocations } from "./invocations.js";
export type { InvocationsOptions } from "./options.js";
