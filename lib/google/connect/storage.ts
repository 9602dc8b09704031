import { IdempotencyStrategy, Storage, type StorageOptions } from '@google-cloud/storage';

export interface StorageClients {
  /** Makes one try of each request. */
  single: Storage;
  /** For resumable uploads, in which it is always safe to send a block again. */
  retrying: Storage;
}

export function connect(project: string, endpoint: string | undefined): StorageClients {
  const options = { projectId: project, apiEndpoint: endpoint && `http://${endpoint}` };
  const single = new Storage({ ...options, retryOptions: { autoRetry: false } });
  const authClient = single.authClient as StorageOptions['authClient'];
  const retryOptions = { idempotencyStrategy: IdempotencyStrategy.RetryAlways };
  return { single, retrying: new Storage({ ...options, authClient, retryOptions }) };
}
