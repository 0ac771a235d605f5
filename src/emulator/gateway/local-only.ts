import type { MiddlewareHandler } from "hono";

const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** Any text is a token here, so no other site's page may get in: not by its own name for this address, nor directly. */
export const localOnly: MiddlewareHandler = async (context, next) => {
  const host = context.req.header("host") ?? "";
  const origin = context.req.header("origin");
  if (LOOPBACK_HOST.test(host) && (origin === undefined || origin === `http://${host.toLowerCase()}`)) return next();
  const message = "The emulator answers only on 127.0.0.1 and localhost, and only to its own page.";
  return context.json({ error: { code: "forbidden", message } }, 403);
};
