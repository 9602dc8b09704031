import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { UserError } from '../lib/user-error.ts';
import { createApp } from './app.ts';
import type { Site } from './api/session.ts';

const USUAL_PORT = 4650;

export interface Served {
  /** With the token, in the part of an address that a browser sends nowhere. */
  address: string;
  close: () => Promise<void>;
}

/** With no `port`, it takes the usual one, so that links stay good, or else any that is free. */
export async function serveConsole(site: Site, port?: number): Promise<Served> {
  const token = randomBytes(24).toString('base64url');
  const listener = getRequestListener(createApp(site, token).fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  try {
    await listen(server, port ?? USUAL_PORT);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (port !== undefined)
      throw new UserError(`Port ${port} can't be used (${code}). Name another, or leave out --port.`);
    await listen(server, 0);
  }
  return {
    address: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function listen(server: Server, port: number): Promise<void> {
  await once(server.listen(port, '127.0.0.1'), 'listening');
}
