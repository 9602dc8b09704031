import type { Storage } from '@google-cloud/storage';
import { withoutRequest } from './connect/failures.ts';
import type { FirestoreClient } from './connect/firestore.ts';
import type { Publisher } from './connect/pubsub.ts';
import type { Rest } from './connect/rest.ts';
import type { Deployment } from './deployment.ts';

/** Google's clients, each imported and set up when it is first asked for. */
export interface Clients {
  firestore: () => Promise<FirestoreClient>;
  publisher: () => Promise<Publisher>;
  storage: () => Promise<Storage>;
  rest: () => Promise<Rest>;
  close: () => Promise<void>;
}

export function openClients({ project, endpoints }: Deployment): Clients {
  const channels: { close(): void }[] = [];

  async function opened<T extends { close(): void }>(opening: Promise<T>): Promise<T> {
    const client = await opening;
    channels.push(client);
    return client;
  }

  return {
    firestore: lazily(async () =>
      opened((await import('./connect/firestore.ts')).connect(project, endpoints.firestore)),
    ),
    publisher: lazily(async () => opened((await import('./connect/pubsub.ts')).connect(project, endpoints.pubsub))),
    storage: lazily(async () => (await import('./connect/storage.ts')).connect(project, endpoints.storage)),
    rest: lazily(async () => (await import('./connect/rest.ts')).connect(project, endpoints)),
    async close() {
      for (const channel of channels.splice(0)) channel.close();
    },
  };
}

/** Opens a client once, and again after a failure. */
function lazily<T>(open: () => Promise<T>): () => Promise<T> {
  let client: Promise<T> | undefined;
  return () =>
    (client ??= open().catch((error: unknown) => {
      client = undefined;
      throw withoutRequest(error);
    }));
}
