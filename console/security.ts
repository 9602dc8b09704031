import type { MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';

/** Any port, so that a tunnel can forward it. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

/** Refuses DNS rebinding (a foreign host name that points at this machine) and requests from other sites' pages. */
export const ownPagesOnly: MiddlewareHandler = async (context, next) => {
  const { host = '', origin } = context.req.header();
  if (!LOOPBACK_HOST.test(host)) return context.text('The console answers only as 127.0.0.1 or localhost.', 403);
  const isRead = context.req.method === 'GET' || context.req.method === 'HEAD';
  if (origin === undefined ? !isRead : origin !== `http://${host}`) {
    return context.text('The console answers only its own page.', 403);
  }
  await next();
  context.header('Cache-Control', 'no-store');
  return undefined;
};

/** The page can load nothing from elsewhere, run no inline script, turn no text into markup, and not be framed. */
export const securityHeaders: MiddlewareHandler = secureHeaders({
  strictTransportSecurity: false,
  xFrameOptions: 'DENY',
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    connectSrc: ["'self'"],
    imgSrc: ['data:'],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
});
