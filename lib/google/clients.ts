import type { BigQuery } from '@google-cloud/bigquery';
import type { v1 } from '@google-cloud/pubsub';
import type { FirestoreClient } from './connect/firestore.ts';
import type { Rest } from './connect/rest.ts';
import type { StorageClients } from './connect/storage.ts';
import type { Deployment } from './deployment.ts';
import { REQUEST_TIMEOUT_MS, withoutRequest } from './retries.ts';

/** Google's clients, each imported and set up when it is first asked for. */
export interface Clients {
  bigquery: () => Promise<BigQuery>;
  firestore: () => Promise<FirestoreClient>;
  publisher: () => Promise<v1.PublisherClient>;
  storage: () => Promise<StorageClients>;
  rest: () => Promise<Rest>;
  close: () => Promise<void>;
}

export function openClients({ project, endpoints }: Deployment): Clients {
  const channels: { close(): Promise<void> }[] = [];

  // If the first call initialised the client, missing credentials would be an unhandled rejection.
  async function opened<T extends { initialize(): Promise<unknown>; close(): Promise<void> }>(client: T): Promise<T> {
    await client.initialize();
    channels.push(client);
    return client;
  }

  return {
    bigquery: lazily(async () => (await import('./connect/bigquery.ts')).connect(project, endpoints.bigquery)),
    firestore: lazily(async () =>
      opened((await import('./connect/firestore.ts')).connect(project, endpoints.firestore)),
    ),
    publisher: lazily(async () => opened((await import('./connect/pubsub.ts')).connect(project, endpoints.pubsub))),
    storage: lazily(async () => (await import('./connect/storage.ts')).connect(project, endpoints.storage)),
    rest: lazily(async () => (await import('./connect/rest.ts')).connect(project, endpoints, REQUEST_TIMEOUT_MS)),
    async close() {
      await Promise.all(channels.splice(0).map((channel) => channel.close()));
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
