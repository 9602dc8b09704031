import { IdempotencyStrategy, Storage } from '@google-cloud/storage';

/** Only for resumable uploads, in which it is always safe to send a block again. */
export function connect(project: string, endpoint: string | undefined): Storage {
  const retryOptions = { idempotencyStrategy: IdempotencyStrategy.RetryAlways };
  return new Storage({ projectId: project, apiEndpoint: endpoint && `http://${endpoint}`, retryOptions });
}
